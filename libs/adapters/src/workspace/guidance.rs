//! Finds the `AGENTS.md` and `CLAUDE.md` that bear on a call: those of the workspace's root and its attachments, of
//! each folder that the call names, and of the folders between. Nothing outside the workspace is ever read.

use std::collections::BTreeMap;

use remit_domain::{Node, NodeKind, WorkspaceChange, is_guidance, limits};
use remit_kernel::ToolAct;
use remit_sandbox::{Error, Sandbox};
use serde_json::Value;

/// For one call.
const MOST: usize = 8;

/// By path; true if it has been reported since it last changed.
#[derive(Default)]
pub(crate) struct Guides(BTreeMap<String, bool>);

impl Guides {
    pub(super) fn add(&mut self, nodes: &[Node]) {
        let paths = nodes
            .iter()
            .filter(|node| matches!(node.kind, NodeKind::File(_)))
            .filter_map(|node| str::from_utf8(&node.path).ok());
        self.0.extend(
            paths.filter(|path| path.rsplit('/').next().is_some_and(is_guidance)).map(|path| (path.into(), false)),
        );
    }

    pub(super) fn follow(&mut self, change: &WorkspaceChange) {
        self.0.retain(|path, _| !change.removed.iter().any(|removed| removed == path.as_bytes()));
        self.add(&change.put);
    }

    /// The outermost first.
    pub(super) async fn news(&mut self, act: &ToolAct, sandbox: &mut Sandbox) -> Result<Vec<(String, String)>, Error> {
        let named = ["path", "command"].map(|name| act.arguments.get(name).and_then(Value::as_str).unwrap_or_default());
        let bears = |path: &str| {
            path.rsplit_once('/')
                .is_none_or(|(folder, _)| folder == "attachments" || named.iter().any(|text| names(text, folder)))
        };
        let mut due = Vec::from_iter(self.0.iter_mut().filter(|(path, is_told)| !**is_told && bears(path)));
        due.sort_by_key(|(path, _)| path.matches('/').count());
        let mut news = Vec::new();
        for (path, is_told) in due.into_iter().take(MOST) {
            let text = match sandbox.get_bytes(path, limits::FILE_BYTES).await {
                Ok(bytes) => remit_skills::guidance_of(&bytes),
                Err(Error::Refused(cause)) => format!("[It cannot be read. {cause}]"),
                Err(error) => return Err(error),
            };
            *is_told = true;
            news.push((path.clone(), text));
        }
        Ok(news)
    }
}

/// Whether a word of a path or a command is the folder, or something in it.
fn names(text: &str, folder: &str) -> bool {
    let words = text.split(|letter: char| letter.is_whitespace() || "\"';&|()<>=".contains(letter)).chain([text]);
    words
        .map(|word| word.trim_start_matches("/workspace/").trim_start_matches("./"))
        .any(|path| path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/')))
}
