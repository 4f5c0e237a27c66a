//! Finds the lines that match a regular expression.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    time::{Duration, Instant},
};

use globset::{GlobBuilder, GlobMatcher};
use regex::{Regex, RegexBuilder};

use super::{FILE_BYTES, PAGE_BYTES, read::load_text};
use crate::keeper::{
    Outcome,
    words::{count, cut, shown, size},
    workspace::{Entry, Step, Workspace},
};

const MATCHES: usize = 200;
const LINE_BYTES: usize = 400;
const PATTERN_BYTES: usize = 4 << 10;
const TIME: Duration = Duration::from_secs(20);

struct Search {
    regex: Regex,
    deadline: Instant,
    found: String,
    matches: usize,
}

pub fn search(workspace: &Workspace, pattern: &str, path: &str, glob: Option<&str>) -> Outcome<String> {
    if pattern.len().max(glob.map_or(0, str::len)) > PATTERN_BYTES {
        return Err(format!("A pattern may have at most {}.", size(PATTERN_BYTES as u64)));
    }
    let regex = RegexBuilder::new(pattern).size_limit(4 << 20).build();
    let regex = regex.map_err(|error| format!("The pattern is not a valid regular expression: {error}"))?;
    let glob = glob.filter(|glob| !glob.is_empty()).map(matcher).transpose()?;
    let path = workspace.resolve(path)?;
    let start = workspace.entry(&path).map_err(|error| workspace.explain(&path, error))?;
    let mut search = Search { regex, deadline: Instant::now() + TIME, found: String::new(), matches: 0 };
    let mut too_large = 0;
    if start.kind().is_dir() {
        workspace.walk(&path, |entry| {
            if !entry.kind().is_file() || glob.as_ref().is_some_and(|glob| !selects(glob, &path, entry)) {
                return Ok(if entry.name() == b".git" { Step::Over } else { Step::Into });
            }
            too_large += usize::from(entry.size() > FILE_BYTES as u64);
            let text = load_text(workspace, &entry.path).map(|text| text.raw);
            Ok(search.through(&entry.path, &text.unwrap_or_default()))
        })?;
    } else {
        search.through(&path, &load_text(workspace, &path)?.raw);
    }
    let mut found = if search.found.is_empty() { "[No line matches.]\n".into() } else { search.found };
    if too_large > 0 {
        found.push_str(&format!("[Not searched: {} of over {}.]\n", count(too_large, "file"), size(FILE_BYTES as u64)));
    }
    Ok(found)
}

impl Search {
    fn through(&mut self, path: &[u8], text: &str) -> Step {
        // Unlike `lines`, this gives an empty text one turn, so that the clock is read for every file.
        for (number, line) in (1..).zip(text.lines().map(Some).chain([None])) {
            if Instant::now() > self.deadline {
                return self.stop(&format!("The search stopped at its limit of {} seconds.", TIME.as_secs()));
            }
            let Some((line, hit)) = line.and_then(|line| Some((line, self.regex.find(line)?))) else { continue };
            if self.matches == MATCHES || self.found.len() > PAGE_BYTES {
                return self.stop(&format!("Only the first {} matches are shown.", self.matches));
            }
            // Of a long line, the part with the match is shown.
            let from =
                if hit.end() > LINE_BYTES { line.floor_char_boundary(hit.start().saturating_sub(80)) } else { 0 };
            let lead = if from > 0 { "…" } else { "" };
            self.found.push_str(&format!("{}:{number}:{lead}{}\n", shown(path), cut(&line[from..], LINE_BYTES)));
            self.matches += 1;
        }
        Step::Over
    }

    fn stop(&mut self, why: &str) -> Step {
        self.found.push_str(&format!("[{why} Narrow the pattern or the path.]\n"));
        Step::Stop
    }
}

fn matcher(glob: &str) -> Outcome<GlobMatcher> {
    let glob = GlobBuilder::new(glob).literal_separator(true).build();
    let glob = glob.map_err(|error| format!("The glob is not valid: {}.", error.kind()))?;
    // `compile_matcher` panics on a glob whose expression does not compile, as when it is nested too deeply.
    regex::bytes::Regex::new(glob.regex()).map_err(|_| "The glob is too complex.")?;
    Ok(glob.compile_matcher())
}

/// A glob may be meant for the name, for the path in the workspace, or for the path in the folder that is searched.
fn selects(glob: &GlobMatcher, folder: &[u8], entry: &Entry) -> bool {
    let within = entry.path[folder.len()..].strip_prefix(b"/").unwrap_or(&entry.path);
    [entry.name(), &entry.path, within].into_iter().any(|path| glob.is_match(OsStr::from_bytes(path)))
}
