//! What a model is told of each built-in tool: its description, its arguments, and those of them that it needs.

use serde_json::{Value, json};

use crate::{ActionKind, BuiltIn, MemoryKind, limits};

impl BuiltIn {
    pub(super) fn signature(self) -> (&'static str, Value, &'static [&'static str]) {
        let text = |description: &str| json!({"type": "string", "description": description});
        let flag = |description: &str| json!({"type": "boolean", "description": description});
        let (path, count) = (text("Within /workspace."), json!({"type": "integer", "minimum": 1}));
        let seconds = |least: u32| json!({"type": "integer", "minimum": least, "maximum": limits::COMMAND_SECONDS});
        let words = |most: usize, description: &str| json!({"type": "string", "minLength": 1, "maxLength": most, "description": description});
        let (line, note) = (limits::DETAIL_BYTES, limits::NOTE_CHARACTERS);
        let of_node =
            || json!({"node": text("Its name."), "state": {"type": "object", "description": "What it reads."}});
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
            Self::UpdateTodos => (
                "Replace your todo list, which people can see.",
                json!({"items": {"type": "array", "maxItems": limits::TODOS, "items": {"type": "object", "required": ["text", "status"], "additionalProperties": false,
                    "properties": {"text": words(line, "One step."), "status": {"type": "string", "enum": ["pending", "in_progress", "done", "dropped"]}}}}}),
                &["items"],
            ),
            Self::LogDecision => (
                "Record a decision with its reason, or a constraint that you must keep to. It is kept word for word.",
                json!({"text": words(note, "A sentence or two.")}),
                &["text"],
            ),
            Self::ProposePlan => (
                "Put your plan to a person. Until they approve one, you can only read.",
                json!({"plan": words(4 * note, "What you will do and change, step by step.")}),
                &["plan"],
            ),
            Self::Remember => (
                "Save something for later conversations.",
                json!({"text": words(note, "One fact, clear by itself."), "kind": {"type": "string", "enum": MemoryKind::WORDS},
                    "replaces": text("The id of a memory that this corrects."),
                    "scope": text("Only to save it for others than those here: a scope's name, or `personal`.")}),
                &["text"],
            ),
            Self::Recall => (
                "Search what was saved in earlier conversations.",
                json!({"query": text("A few words. Leave it out for the newest."), "kind": {"type": "string", "enum": MemoryKind::WORDS}}),
                &[],
            ),
            Self::Forget => ("Delete a memory.", json!({"id": {"type": "string"}}), &["id"]),
            Self::LoadSkill => (
                "Get the instructions of one of the listed skills.",
                json!({"name": {"type": "string"}, "file": text("To read another of its files.")}),
                &["name"],
            ),
            Self::SpawnAgent => (
                "Give a task to a sub-agent, and get its report. Several calls in one reply run in parallel.",
                json!({"agent": text("explore, general, verify, or a listed agent."),
                    "task": words(16 * note, "All that it needs to know: it does not see this conversation.")}),
                &["agent", "task"],
            ),
            Self::Schedule => (
                "Have this conversation resumed later. Give one of cron, at, in_seconds and event_source.",
                json!({"message": words(note, "What you will be told to do then."), "cron": words(line, "Five fields."),
                    "at": text("Such as 2027-03-01T09:30."), "time_zone": text("For cron and at, such as Europe/Berlin. By default UTC."),
                    "in_seconds": {"type": "integer", "minimum": 1, "maximum": 366 * 86_400},
                    "event_source": text("A system that sends events."), "topic": words(line, "Which of its events.")}),
                &["message"],
            ),
            Self::ListSchedules => ("List this conversation's schedules.", json!({}), &[]),
            Self::CancelSchedule => {
                ("Delete one of this conversation's schedules.", json!({"id": {"type": "string"}}), &["id"])
            }
            Self::Notify => (
                "Send news to the people in this conversation, who may be away. A repeat of the last is dropped.",
                json!({"message": words(note, "The news."), "key": words(line, "The state that it reports, such as `LH1 delayed 40`. The same key is a repeat, whatever the words.")}),
                &["message"],
            ),
            Self::SearchHistory => (
                "Search the parts of this conversation that have been summarized or shortened, or read one of them.",
                json!({"query": text("Words that must all occur."), "entry": {"type": "integer", "minimum": 1, "description": "One that a search has found."},
                    "offset": {"type": "integer", "minimum": 0, "description": "In that entry, in bytes."}}),
                &[],
            ),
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
            Self::RunAgent => ("Run a graph's agent node.", of_node(), &["node", "state"]),
            Self::RunScript => ("Run a graph's script.", of_node(), &["node", "state"]),
            Self::RequestApproval => {
                let mut properties = of_node();
                properties["question"] = text("For the approver.");
                ("Ask for a graph's approval.", properties, &["node", "question", "state"])
            }
            Self::ReadTranscript => ("Read the conversation so far, for a graph.", json!({}), &[]),
            Self::RunGuest => (
                "Start an outside harness in the sandbox.",
                json!({"program": text("Its preset, or the first word of its command."), "has_workspace": flag("If not, it starts clean.")}),
                &["program", "has_workspace"],
            ),
            Self::GuestAction => (
                "Let an outside harness use a tool of its own.",
                json!({"kind": {"type": "string", "enum": ActionKind::WORDS}, "title": text("In its words."), "input": text("As JSON.")}),
                &["kind", "title", "input"],
            ),
        }
    }
}
