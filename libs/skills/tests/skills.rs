//! Folders as people save them, and the skills that they become.

#![cfg(test)]

use std::{fs, path::Path};

use remit_domain::Invalid;
use remit_skills::{BYTES, FILES, INSTRUCTION_BYTES, Skill, built_in, text_of};

const TRIAGE: &str = "---\nname: triage\ndescription: Sorts the café’s tickets.\n---\n\nRead.\n\n---\n\nSort.\n";

fn read(main: impl Into<Vec<u8>>) -> Result<Skill, Invalid> {
    Skill::read([("SKILL.md".into(), main.into())])
}

fn with_header(yaml: &str) -> Result<Skill, Invalid> {
    read(format!("---\n{yaml}\n---\nSort."))
}

fn beside(files: &[(&str, &[u8])]) -> Result<Skill, Invalid> {
    let all = [("SKILL.md", TRIAGE.as_bytes())].into_iter().chain(files.iter().copied());
    Skill::read(all.map(|(path, bytes)| (path.into(), bytes.into())))
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[track_caller]
fn assert_refused(result: Result<Skill, Invalid>, file: &str, cause: &str) {
    let refusal = result.unwrap_err().0;
    assert!(refusal.starts_with(&format!("`{file}")) && refusal.contains(cause), "{refusal}");
}

#[test]
fn text_is_read_as_it_was_saved_and_binary_is_refused() {
    assert_eq!(text_of(b"caf\xe9 \x80\r\na\rb\n").unwrap(), "café €\na\nb\n");
    assert_eq!(text_of(b"\xef\xbb\xbfa\xff").unwrap(), "a\u{fffd}");
    assert_eq!(text_of(b"").unwrap(), "");
    assert!(text_of(b"PK\x03\x04\0\0").unwrap_err().0.contains("NUL"));
}

#[test]
fn a_skill_is_the_same_however_it_was_saved() {
    let crlf = TRIAGE.replace('\n', "\r\n");
    let texts = [
        TRIAGE.into(),
        format!("\u{feff}{TRIAGE}"),
        format!("\u{feff}{crlf}"),
        format!("\u{feff}\u{feff}{TRIAGE}"),
        format!("\n \n{TRIAGE}\n\n"),
        TRIAGE.trim_end().into(),
        TRIAGE.replace('\n', "\r"),
        TRIAGE.replacen("---\n", "--- \t\n", 2),
        TRIAGE.replace(": ", ":\t"),
        TRIAGE.replace(": ", ":\u{a0}"),
        TRIAGE.replace("name: triage", "Name: TRIAGE").replace("description", "DESCRIPTION"),
    ];
    let windows = encoding_rs::WINDOWS_1252.encode(&crlf).0.into_owned();
    let encoded = [utf16(&crlf, u16::to_le_bytes), utf16(TRIAGE, u16::to_be_bytes), windows];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        let expected = Skill {
            name: "triage".into(),
            description: "Sorts the café’s tickets.".into(),
            instructions: "Read.\n\n---\n\nSort.".into(),
            files: [("SKILL.md".into(), bytes.clone())].into(),
        };
        assert_eq!(Skill::read([("./Skill.MD".into(), bytes)]), Ok(expected));
    }
}

#[test]
fn a_description_is_read_as_its_author_meant_it() {
    for (typed, meant) in [
        (">\n  Sorts\n  tickets.", "Sorts tickets."),
        ("|-\n\tUse when: asked.\n\n\t---\n\tThen stop.", "Use when: asked. --- Then stop."),
        ("\"Sorts: \\\"all\\\"\\n tickets\"", "Sorts: \"all\" tickets"),
        ("'It''s short' # why", "It's short"),
        ("Use when: it's late", "Use when: it's late"),
        ("Sorts.\n  Use when: asked\n", "Sorts. Use when: asked"),
        ("\n  Use when: asked", "Use when: asked"),
        ("Posts to #general # a comment", "Posts to #general"),
        ("[beta] Sorts", "[beta] Sorts"),
        ("`git` help", "`git` help"),
        ("Faë Тизо 暴窖 땡뻔 👩\u{200d}🔧 42 ℃", "Faë Тизо 暴窖 땡뻔 👩\u{200d}🔧 42 ℃"),
        ("1.10", "1.10"),
        ("no", "no"),
    ] {
        let skill = with_header(&format!("description: {typed}\nname: 007")).unwrap();
        assert_eq!((&*skill.name, &*skill.description), ("007", meant));
    }
}

#[test]
fn other_keys_do_not_matter() {
    for other in ["metadata:\n\tname: x\n\ttags: [a]", "hint: [file] [line]", "note: a: b\ntools:\n- read", "# why"] {
        let skill = with_header(&format!("name: a\n{other}\ndescription: b")).unwrap();
        assert_eq!((&*skill.name, &*skill.description), ("a", "b"));
    }
}

#[test]
fn aliases_and_depth_are_bounded() {
    assert_eq!(with_header("title: &t Sorts\nname: a\ndescription: *t").unwrap().description, "Sorts");
    let laughs: String = (1..16).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1)).collect();
    let deep = format!("deep: {}{}\n", "[".repeat(100), "]".repeat(100));
    for costly in [laughs, deep] {
        let header = |description| with_header(&format!("k0: &k0 x\n{costly}name: a\ndescription: {description}"));
        assert_refused(header("*k0"), "SKILL.md", "cannot be read");
        assert_eq!(header("b").unwrap().description, "b");
    }
}

#[test]
fn a_main_file_that_cannot_load_is_named_with_the_cause() {
    for (result, cause) in [
        (Skill::read([]), "no such file"),
        (Skill::read([("triage/skill.md".into(), TRIAGE.into())]), "did you mean `triage/skill.md`?"),
        (read(""), "must begin with front matter"),
        (read("# Triage\n---\n"), "must begin with front matter"),
        (read("---\nname: a\n"), "no closing"),
        (read(&utf16(TRIAGE, u16::to_le_bytes)[2..]), "NUL"),
        (read("\n---\nname: a\ndescription: \"b\" c\n---"), "line 4"),
        (with_header("name: a\n\u{1b}[31mdescription: b\u{1b}[0m"), "unexpected character"),
        (with_header("name: a\ndescription: b\0"), "NUL"),
        (with_header(""), "no `name`"),
        (with_header("name: a\ndescription:"), "no `description`"),
        (with_header("name: a\nNAME: b\ndescription: c"), "given twice"),
        (with_header("name: ../a\ndescription: b"), "the name `../a`"),
        (with_header("name: a\ndescription: b\nand more"), "cannot be read"),
        (with_header("name: a\ndescription: \"\\0\""), "control character"),
        (with_header(&"# a\n".repeat(9_000)), "longer than 32 KiB"),
    ] {
        assert_refused(result, "SKILL.md", cause);
    }
}

#[test]
fn each_limit_can_be_reached_and_not_passed() {
    let check = |limit: usize, file, cause, skill: &dyn Fn(usize) -> Result<Skill, Invalid>| {
        skill(limit).unwrap();
        assert_refused(skill(limit + 1), file, cause);
    };
    check(64, "SKILL.md", "1 to 64", &|n| with_header(&format!("name: {}\ndescription: b", "a".repeat(n))));
    check(1024, "SKILL.md", "1025", &|n| with_header(&format!("name: a\ndescription: {}", "é".repeat(n))));
    check(INSTRUCTION_BYTES, "SKILL.md", "48 KiB", &|n| {
        read(format!("---\nname: a\ndescription: b\n---\n{}", "c".repeat(n)))
    });
    check(255, "aaa", "255 bytes", &|n| beside(&[(&"a".repeat(n), b"")]));
    check(BYTES, "big", "1024 KiB", &|n| beside(&[("big", &vec![0; n - TRIAGE.len()])]));
    check(FILES, "64", "64 files", &|n| {
        Skill::read((0..n).map(|n| (if n == 0 { "SKILL.md".into() } else { n.to_string() }, TRIAGE.into())))
    });
}

#[test]
fn paths_are_made_plain_and_litter_is_left_out() {
    let paths = ["docs\\a.md", "./b//c", "docs/skill.md", ".gitignore", "a/.DS_Store", ".git/HEAD", "a/__pycache__/b"];
    let files = beside(&paths.map(|path| (path, &b""[..]))).unwrap().files;
    assert_eq!(Vec::from_iter(files.into_keys()), [".gitignore", "SKILL.md", "b/c", "docs/a.md", "docs/skill.md"]);
}

#[test]
fn an_unsafe_or_clashing_path_is_refused() {
    for (path, cause) in [
        ("/a", "absolute"),
        ("\\\\share\\a", "absolute"),
        ("C:\\a", "absolute"),
        ("a\\..\\..\\b", "`..`"),
        ("", "does not name a file"),
        ("c/", "does not name a file"),
        ("skill.md", "already has `SKILL.md`"),
        ("a\\b", "already has `a/b`"),
        ("a", "`a` is both a file and a folder"),
        ("a/b/c", "`a/b` is both a file and a folder"),
    ] {
        assert_refused(beside(&[("a/b", b""), (path, b"")]), path, cause);
    }
    assert_refused(beside(&[("a\nb", b"")]), "a\u{fffd}b", "control character");
}

#[test]
fn only_scripts_are_changed_so_that_they_run() {
    let kept = |path, bytes: &[u8]| beside(&[(path, bytes)]).unwrap().files[path].clone();
    assert_eq!(kept("run", b"\xef\xbb\xbf#!/bin/sh\r\nls\r\n"), b"#!/bin/sh\nls\n");
    assert_eq!(kept("run", &utf16("#!/bin/sh\r\n", u16::to_le_bytes)), b"#!/bin/sh\n");
    assert_eq!(kept("a.sh", b"echo \xe9\r\nls\r"), b"echo \xe9\nls\n");
    for (path, bytes) in [("a.csv", &b"\xef\xbb\xbfa\r\n"[..]), ("unpack.sh", b"#!/bin/sh\n\0\r\n")] {
        assert_eq!(kept(path, bytes), bytes);
    }
}

fn files_in(root: &Path, folder: &Path) -> Vec<(String, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let file = |path: &Path| (path.strip_prefix(root).unwrap().display().to_string(), fs::read(path).unwrap());
    paths.flat_map(|path| if path.is_dir() { files_in(root, &path) } else { vec![file(&path)] }).collect()
}

#[test]
fn each_built_in_skill_is_its_whole_folder() {
    let names = ["meeting-notes", "research", "table-report", "write-skill"];
    assert_eq!(Vec::from_iter(built_in().iter().map(|skill| &skill.name)), names);
    for skill in built_in() {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("built-in").join(&skill.name);
        assert_eq!(&Skill::read(files_in(&folder, &folder)).unwrap(), skill);
    }
}
