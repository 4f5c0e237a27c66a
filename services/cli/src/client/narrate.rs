//! Shows one run as it happens: the answer on standard output, and each action and verdict on standard error.

use std::io::{self, Write};

use serde_json::Value;

use super::{print::plain, printable};

#[derive(Default)]
pub(super) struct Narrator {
    /// A plan and a step's report are working notes, not the answer.
    is_answer: bool,
    /// What has been shown of the reply that is being written.
    shown: String,
    /// The latest reply, if it was shown as the answer. A graph may give it as its output.
    answered: Value,
}

impl Narrator {
    pub(super) fn delta(&mut self, text: &str) -> io::Result<()> {
        self.shown += text;
        self.write(text)
    }

    pub(super) fn entry(&mut self, entry: &Value) -> io::Result<()> {
        let content = &entry["content"];
        let field = |name: &str| plain(&content[name]);
        match entry["kind"].as_str().unwrap_or_default() {
            _ if entry["withheld"] == true => self.note("withheld", "You may not read this part of the run."),
            "run_started" if content["engine"] == "graph" => self.note("run", &plain(&entry["run"])),
            "model_call" => {
                self.is_answer = content["purpose"] == "answer";
                Ok(())
            }
            "model_reply" => {
                self.answered = if self.is_answer { content["text"].clone() } else { Value::Null };
                self.finish_reply(content["text"].as_str().unwrap_or_default())
            }
            "output" if content["text"] != self.answered => {
                self.is_answer = true;
                self.finish_reply(content["text"].as_str().unwrap_or_default())
            }
            "step" if content["text"] != "" => {
                self.note("step", &plain(&content["text"].as_str().unwrap_or_default().replace('\n', ", ").into()))
            }
            "reported" => self.note(
                "reported",
                &format!(
                    "{}: {}{}",
                    field("action"),
                    field("text"),
                    if content["failed"] == true { " (failed)" } else { "" }
                ),
            ),
            "model_failure" => {
                let discard = if self.shown.is_empty() { "" } else { " Disregard the text above." };
                self.note("model", &format!("{}{discard}", field("message")))
            }
            "tool_call" => {
                let verdict = match content["attempt"].as_u64() {
                    Some(2..) => "retry".into(),
                    _ => field(if content["follow_up"].is_string() { "follow_up" } else { "decision" }),
                };
                self.note(&verdict, &format!("{} {}", field("tool"), field("args")))?;
                if content["decision"] == "allow" { Ok(()) } else { self.note("", &field("reason")) }
            }
            "approval" => self.note(
                if content["decision"] == "approve" { "approved" } else { "refused" },
                &format!("by {}  {}", field("by"), field("comment")),
            ),
            "hook_result" if content["changed"] == true => {
                self.note("changed", &format!("by the hook {}  {}", field("hook"), field("reason")))
            }
            "tool_pending" if content["task"].is_null() => self.note(
                "pending",
                &format!("{} {}: give its result with `remit runs supply`", field("tool"), field("call")),
            ),
            "connection" => self.note(&field("decision"), &format!("a connection to {}", field("to"))),
            "tool_pending" if remit_domain::BuiltIn::names_a_spawner(&field("tool")) => {
                self.note("spawned", &field("task"))
            }
            "tool_pending" => self.note("pending", &field("tool")),
            "todos" => content["text"]
                .as_str()
                .unwrap_or_default()
                .lines()
                .try_for_each(|item| self.note("todo", &plain(&item.into()))),
            "notification" => self.note("news", &field("text")),
            "reminder" if content["about"] != "clock" => self.note("reminder", &field("text")),
            "summary" => self.note("context", "Earlier turns are summarized, to make room."),
            "tool_result" if content["outcome"] != "not_run" => {
                let text = field("text");
                let end = text.floor_char_boundary(160);
                self.note(
                    &field("outcome"),
                    &format!("{}: {}{}", field("tool"), &text[..end], if end < text.len() { "…" } else { "" }),
                )
            }
            "run_ended" if content["status"] != "completed" => {
                self.note(&field("status"), &plain(&content["error"]["message"]))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn note(&mut self, label: &str, text: &str) -> io::Result<()> {
        self.end_line()?;
        writeln!(io::stderr(), "{}", format!("  {label:<9}{text}").trim_end())
    }

    /// Deltas can be lost. The reply has the whole text.
    fn finish_reply(&mut self, text: &str) -> io::Result<()> {
        let rest = match text.strip_prefix(&self.shown) {
            Some(rest) => rest,
            None => {
                self.note("model", "Part of the text above was lost on the way. Here is all of it:").map(|()| text)?
            }
        };
        self.delta(rest)?;
        self.end_line()
    }

    fn end_line(&mut self) -> io::Result<()> {
        let shown = std::mem::take(&mut self.shown);
        if shown.is_empty() || shown.ends_with('\n') { Ok(()) } else { self.write("\n") }
    }

    fn write(&self, text: &str) -> io::Result<()> {
        let out: &mut dyn Write = if self.is_answer { &mut io::stdout() } else { &mut io::stderr() };
        out.write_all(printable(text).as_bytes())?;
        out.flush()
    }
}
