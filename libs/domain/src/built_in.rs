//! The tools that every agent can be given.

use serde_json::{Value, json};

use crate::{Permission, ToolEffect, ToolSpec, Versioned, limits};

words! {
    /// A tool that needs no definition.
    BuiltIn {
        SearchDocuments = "search_documents",
        ReadDocument = "read_document",
        AskUser = "ask_user",
        Read = "read",
        Write = "write",
        Edit = "edit",
        List = "list",
        Search = "search",
        Shell = "shell",
        Job = "job",
        ShareFile = "share_file",
        WebFetch = "web_fetch",
        /// No agent lists these two. The gate offers them when they are needed.
        ReadResult = "read_result",
        FindTools = "find_tools",
    }
}

impl BuiltIn {
    pub fn named(name: &str) -> Option<Self> {
        name.parse().ok().filter(|tool: &Self| tool.as_str() == name)
    }

    /// Any other gives way to a tenant's own tool of its name.
    pub fn is_reserved(self) -> bool {
        matches!(self, Self::SearchDocuments | Self::ReadDocument | Self::AskUser)
    }

    pub fn in_workspace(self) -> bool {
        use BuiltIn::*;
        matches!(self, Read | Write | Edit | List | Search | Shell | Job | ShareFile)
    }

    /// Those whose names `is_taken` leaves free. One that can give way is version 0, which no tenant's tool is.
    pub fn all(is_taken: impl Fn(&str) -> bool) -> Vec<Versioned<ToolSpec>> {
        let free = Self::WORDS.iter().filter(|name| !is_taken(name)).filter_map(|name| Self::named(name));
        free.filter_map(|tool| Some(Versioned { version: tool.is_reserved().into(), spec: tool.spec()? })).collect()
    }

    fn spec(self) -> Option<ToolSpec> {
        let (description, properties, required) = self.signature();
        let mut input = json!({"type": "object", "properties": properties, "required": required});
        if !self.is_reserved() {
            input["additionalProperties"] = false.into();
        }
        let effect =
            if matches!(self, Self::Write | Self::Edit | Self::Shell) { ToolEffect::Write } else { ToolEffect::Read };
        Some(ToolSpec {
            description: description.into(),
            external: self == Self::WebFetch,
            // Each command needs what its class needs.
            permission: (self == Self::Shell).then_some(Permission::Read),
            ..ToolSpec::bare(self.as_str().parse().ok()?, effect, input.as_object()?.clone())
        })
    }

    fn signature(self) -> (&'static str, Value, &'static [&'static str]) {
        let text = |description: &str| json!({"type": "string", "description": description});
        let flag = |description: &str| json!({"type": "boolean", "description": description});
        let (path, count) = (text("Within /workspace."), json!({"type": "integer", "minimum": 1}));
        let seconds = |least: u32| json!({"type": "integer", "minimum": least, "maximum": limits::COMMAND_SECONDS});
        match self {
            Self::SearchDocuments => (
                "Find the documents that have all of some words. Returns the best, each with its id and a passage.",
                json!({"query": text("A few words. Takes \"a phrase\", or, and -word.")}),
                &["query"],
            ),
            Self::ReadDocument => (
                "Read a document. A long one comes in parts.",
                json!({"id": {"type": "string"}, "part": count}),
                &["id"],
            ),
            Self::AskUser => (
                "Ask the people in this conversation a question, and wait for the answer. Use it when you cannot go on without one.",
                json!({"question": {"type": "string", "minLength": 1},
                    "choices": {"type": "array", "items": {"type": "string"}, "description": "Answers to suggest."}}),
                &["question"],
            ),
            Self::Read => (
                "Read a text file, with its lines numbered, or look at an image.",
                json!({"path": path, "first_line": count, "lines": count}),
                &["path"],
            ),
            Self::Write => (
                "Create a file, or replace all its text.",
                json!({"path": path, "text": {"type": "string"}}),
                &["path", "text"],
            ),
            Self::Edit => (
                "Replace some text in a file.",
                json!({"path": path, "old": text("Exactly as the file has it, without line numbers. It must occur once."),
                    "new": {"type": "string"}, "all": flag("Replace every occurrence.")}),
                &["path", "old", "new"],
            ),
            Self::List => (
                "List a folder; by default the whole workspace, two levels deep.",
                json!({"path": path, "depth": count}),
                &[],
            ),
            Self::Search => (
                "Find the lines of files that match a regular expression.",
                json!({"pattern": {"type": "string"}, "path": path, "glob": text("Only files like this, such as *.csv.")}),
                &["pattern"],
            ),
            Self::Shell => (
                "Run a bash command in /workspace, which is kept between calls. Nothing else is. It may take 120 seconds by default.",
                json!({"command": {"type": "string", "minLength": 1}, "timeout_seconds": seconds(1),
                    "network": flag("Let it reach the allowed hosts, through the proxy in its environment."),
                    "background": flag("Return a job's number at once. A job has no network, and ends when you stop or wait for a person.")}),
                &["command"],
            ),
            Self::Job => (
                "Get a background command's new output, wait for it to end, or stop it.",
                json!({"job": {"type": "integer", "minimum": 0}, "wait_seconds": seconds(0), "stop": {"type": "boolean"}}),
                &["job"],
            ),
            Self::ShareFile => {
                ("Give a file of the workspace to the people in this conversation.", json!({"path": path}), &["path"])
            }
            Self::WebFetch => {
                ("Fetch a web page as text. Only some hosts are allowed.", json!({"url": {"type": "string"}}), &["url"])
            }
            Self::ReadResult => (
                "Read on in a result that was too large to show, or search it.",
                json!({"id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0, "description": "In bytes."},
                    "find": text("Text to look for, in any letter case.")}),
                &["id"],
            ),
            Self::FindTools => (
                "You have more tools than are shown. Search them by what you want to do; those that are found can then be called.",
                json!({"query": text("A few words.")}),
                &["query"],
            ),
        }
    }
}

impl ToolSpec {
    pub fn built_in(&self) -> Option<BuiltIn> {
        (self.runners() == 0).then(|| BuiltIn::named(self.name.as_str())).flatten()
    }
}
