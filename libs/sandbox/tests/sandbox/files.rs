//! Reading, writing, editing, listing and searching.

use crate::{has, refused, sh, start};

#[tokio::test]
async fn a_file_is_read_in_numbered_pages() {
    let mut sandbox = start().await;
    sh(&mut sandbox, "seq 20000 > many; : > empty; head -c 3M /dev/zero | tee binary | tr '\\0' x > wide").await;
    let page = sandbox.read("/workspace/many", 9, Some(2)).await.unwrap();
    assert_eq!(page, "     9\t9\n    10\t10\n[Lines 9 to 10 of 20000. For more, read from line 11.]\n");
    let page = sandbox.read("many", 0, None).await.unwrap();
    assert!(page.starts_with("     1\t1\n") && page.contains("For more") && page.len() < 33 << 10);
    assert_eq!(sandbox.read("many", 20000, Some(usize::MAX)).await.unwrap(), " 20000\t20000\n");
    has(&sandbox.read("wide", 1, None).await.unwrap(), "x… [3.0 MiB more]");
    has(&sandbox.read("empty", 1, None).await.unwrap(), "is empty");
    refused(sandbox.read("many", usize::MAX, None).await, "only 20000 lines");
    refused(sandbox.read("binary", 1, None).await, "binary file of 3 MiB");
    refused(sandbox.read("missing", 1, None).await, "does not exist");
    refused(sandbox.read("", 1, None).await, "is a folder");
}

#[tokio::test]
async fn a_path_or_link_that_leaves_the_workspace_is_refused() {
    let mut sandbox = start().await;
    sh(&mut sandbox, "mkdir in; ln -s /etc out; ln -s ../.. in/up; ln -s /tmp/new dangling; ln -s loop loop").await;
    for path in ["..", "in/../../x", "/etc/hosts", "/", "/workspace2/x", "out/hosts", "in/up/x", "dangling"] {
        refused(sandbox.read(path, 1, None).await, "outside the workspace");
        refused(sandbox.write(path, "x").await, "outside the workspace");
        refused(sandbox.edit(path, "a", "b", false).await, "outside the workspace");
        refused(sandbox.list(path, 1).await, "outside the workspace");
        refused(sandbox.search("x", path, None).await, "outside the workspace");
        refused(sandbox.put_bytes(path, vec![]).await, "outside the workspace");
        refused(sandbox.get_bytes(path, 100).await, "outside the workspace");
    }
    refused(sandbox.read("loop", 1, None).await, "too many links");
    refused(sandbox.read("a\0b", 1, None).await, "not a valid path");
    assert_eq!(sandbox.search("localhost", ".", None).await.unwrap(), "[No line matches.]\n");
}

#[tokio::test]
async fn a_link_that_stays_inside_is_followed() {
    let mut sandbox = start().await;
    sh(&mut sandbox, "mkdir a b; ln -s /workspace/a b/absolute; ln -s ../a/new b/relative").await;
    sandbox.write("b/relative", "through").await.unwrap();
    assert_eq!(sandbox.get_bytes("b/../b/absolute/new", 7).await.unwrap(), b"through");
}

#[tokio::test]
async fn a_fifo_never_blocks() {
    let mut sandbox = start().await;
    sh(&mut sandbox, "mkfifo pipe").await;
    refused(sandbox.read("pipe", 1, None).await, "not an ordinary file");
    refused(sandbox.write("pipe", "x").await, "not an ordinary file");
    has(&sandbox.search("x", ".", None).await.unwrap(), "No line matches");
    assert!(sandbox.changes().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_write_makes_its_folders_and_keeps_the_mode() {
    let mut sandbox = start().await;
    assert_eq!(sandbox.write("a/b/run", "echo a longer one\n").await.unwrap(), "Wrote 1 line to a/b/run.");
    sh(&mut sandbox, "chmod +x a/b/run; touch locked; chmod 444 locked").await;
    sandbox.write("a/b/run", "echo two\n").await.unwrap();
    assert_eq!(sh(&mut sandbox, "a/b/run").await, "two\n");
    refused(sandbox.write("locked", "x").await, "read-only");
    refused(sandbox.write("a/b/run/c", "x").await, "not a folder");
    refused(sandbox.write("a", "x").await, "is a folder");
}

#[tokio::test]
async fn bytes_go_in_and_out_within_their_limits() {
    let mut sandbox = start().await;
    let body = [0, 255, 13, 10].repeat(4 << 20);
    sandbox.put_bytes("in/file", body.clone()).await.unwrap();
    assert!(sandbox.get_bytes("in/file", usize::MAX).await.unwrap() == body);
    refused(sandbox.get_bytes("in/file", 1024).await, "has 16 MiB, and the limit is 1 KiB");
    refused(sandbox.put_bytes("more", vec![0; (16 << 20) + 1]).await, "16 MiB");
}

#[tokio::test]
async fn an_edit_that_is_missing_or_ambiguous_shows_where_to_look() {
    let mut sandbox = start().await;
    sandbox.write("f", "def one():\n    return total\n\ndef two():\n    return total\naaa\n").await.unwrap();
    let missing = sandbox.edit("f", "def two():\n\treturn totals", "x", false).await;
    refused(missing, "nearest match is:\n     4\tdef two():\n     5\t    return total\n");
    refused(sandbox.edit("f", "zzzz", "x", false).await, "nor anything like it");
    refused(sandbox.edit("f", "total", "sum", false).await, "\n     2\t    return total\n     5\t    return total\n");
    refused(sandbox.edit("f", "aa", "b", false).await, "2 times");
    refused(sandbox.edit("f", "", "b", true).await, "empty");
    assert_eq!(sandbox.edit("f", "total", "sum", true).await.unwrap(), "Made 2 replacements in f, from line 2.");
    assert_eq!(sh(&mut sandbox, "grep -c sum f").await, "2\n");
}

#[tokio::test]
async fn a_file_keeps_its_encoding_and_line_ends() {
    let encodings: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        |text| text.chars().map(|it| if it == '€' { 0x80 } else { it as u8 }).collect(),
    ];
    let ends = [
        ("café\nb\nc\nd", "café\nb€\nnew\nc\nd"),
        ("café\r\nb\r\nc\r\nd", "café\r\nb€\r\nnew\r\nc\r\nd"),
        ("café\nb\r\nc\nd", "café\nb€\r\nnew\r\nc\nd"),
        ("café\r\nb\nc\r\nd", "café\r\nb€\nnew\nc\r\nd"),
    ];
    let mut sandbox = start().await;
    for (encode, (before, after)) in encodings.into_iter().flat_map(|encode| ends.map(|pair| (encode, pair))) {
        sandbox.put_bytes("edited", encode(before)).await.unwrap();
        sandbox.put_bytes("written", encode(before)).await.unwrap();
        has(&sandbox.read("edited", 1, None).await.unwrap(), "     1\tcafé\n     2\tb\n");
        assert_eq!(sandbox.search("é$", "edited", None).await.unwrap(), "edited:1:café\n");
        sandbox.edit("edited", "é\nb\nc", "é\nb€\nnew\nc", false).await.unwrap();
        sandbox.write("written", "café\nb€\nnew\nc\nd").await.unwrap();
        for path in ["edited", "written"] {
            assert_eq!(sandbox.get_bytes(path, 100).await.unwrap(), encode(after), "{path} {before:?}");
        }
    }
    refused(sandbox.edit("edited", "new", "新", false).await, "windows-1252, which has no '新'");
}

#[tokio::test]
async fn a_list_is_a_bounded_tree_with_sizes() {
    let mut sandbox = start().await;
    has(&sandbox.list(".", 2).await.unwrap(), "is empty");
    sh(&mut sandbox, "mkdir -p a/deep; echo hi > a/f; ln -s a/f link; touch a/deep/{1..600}").await;
    assert_eq!(sandbox.list("/workspace", 2).await.unwrap(), "a/\n  deep/\n  f (3 bytes)\nlink -> a/f\n");
    has(&sandbox.list("a", 9).await.unwrap(), "Only the first 500");
}

#[tokio::test]
async fn a_search_is_bounded_and_takes_a_glob() {
    let mut sandbox = start().await;
    sh(&mut sandbox, r"mkdir -p a/b; printf 'x\nneedle\n' | tee a/b/c.rs a/d.py; printf 'needle\0' > e; seq 999 > n")
        .await;
    assert_eq!(sandbox.search("ne+dle", ".", None).await.unwrap(), "a/b/c.rs:2:needle\na/d.py:2:needle\n");
    for glob in ["*.rs", "**/*.{rs,go}", "b/*", "a/b/*"] {
        assert_eq!(sandbox.search("needle", "a", Some(glob)).await.unwrap(), "a/b/c.rs:2:needle\n");
    }
    has(&sandbox.search(r"\d", ".", None).await.unwrap(), "n:200:200\n[Only the first 200");
    sandbox.write("wide", &format!("{0}pin{0}", "é".repeat(50_000))).await.unwrap();
    let found = sandbox.search("pin", ".", None).await.unwrap();
    assert!(found.contains("épiné") && found.len() < 500);
    refused(sandbox.search("(", ".", None).await, "not a valid regular expression");
    refused(sandbox.search("x", ".", Some("[")).await, "glob is not valid");
    let nested = format!("{}x{}", "{a,".repeat(500), "}".repeat(500));
    refused(sandbox.search("x", ".", Some(&nested)).await, "glob");
}
