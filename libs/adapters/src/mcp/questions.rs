//! An MCP server's elicitation, as a question to the audience.

use std::sync::Arc;

use remit_domain::{McpTool, Text, ToolQuestion, ToolReport, as_text, limits};
use remit_kernel::ToolAct;
use remit_mcp::{Client, Error, Question, Resume, Step, read_answer};
use remit_platform::mask::Mask;
use serde_json::{Map, Value, json};

use crate::{Desk, desk::lock};

/// A call that an older server keeps open while it waits for the answer.
pub(crate) struct HeldCall(Arc<Client>, Resume);

pub(super) fn pose(
    client: Arc<Client>,
    Question { message, schema }: Question,
    resume: Resume,
    act: &ToolAct,
    mask: &Mask,
    desk: &Desk,
) -> ToolReport {
    let asked = mask.whole(json!({"question": message, "choices": choices(&schema), "schema": schema}).to_string());
    let state = if let Resume::State(state) = &resume { Some(mask.whole(state)) } else { None };
    if asked.len() + state.as_ref().map_or(0, String::len) > limits::INPUT_BYTES {
        return ToolReport::Lost("The tool asked a question that is too long to put.".into());
    }
    if state.is_none() {
        lock(&desk.held_calls).insert(act.call, HeldCall(client, resume));
    }
    ToolReport::Asks(Box::new(ToolQuestion { asked: asked.into(), state: state.map(Into::into) }))
}

fn choices(schema: &Map<String, Value>) -> Vec<String> {
    let fields = Vec::from_iter(schema.get("properties").and_then(Value::as_object).into_iter().flat_map(Map::values));
    match fields.as_slice() {
        [] => vec!["yes".into(), "no".into()],
        [field] if field["type"] == "boolean" => vec!["yes".into(), "no".into()],
        [field] => field["enum"].as_array().into_iter().flatten().map(as_text).collect(),
        _ => Vec::new(),
    }
}

/// An answer that does not fit the form is not sent. The question is put again, with the reason.
pub(super) async fn answer(
    client: Arc<Client>,
    act: &ToolAct,
    mcp: &McpTool,
    (asked, state, answer): (&Text, Option<&Text>, &Text),
    desk: &Desk,
) -> Result<(Arc<Client>, Step), Error> {
    let held = state
        .map(|state| HeldCall(client, Resume::State(state.to_string())))
        .or_else(|| lock(&desk.held_calls).remove(&act.call));
    let HeldCall(client, resume) =
        held.ok_or_else(|| Error::Lost("the worker that held its call open has stopped".into()))?;
    let asked: Value = serde_json::from_str(asked).unwrap_or_default();
    let schema = asked["schema"].as_object().cloned().unwrap_or_default();
    let step = match read_answer(&schema, answer) {
        Ok(content) => {
            let timeout = act.tool.timeout_seconds.duration();
            let step = client
                .answer(&mcp.accepted.name, act.arguments.clone(), &act.idempotency_key, resume, content, timeout)
                .await;
            // The call has begun, whatever became of this request.
            step.map_err(|error| if let Error::Unsent(cause) = error { Error::Lost(cause) } else { error })?
        }
        Err(misfit) => {
            const AGAIN: &str = "\n\nThat answer does not fit: ";
            let message = asked["question"].as_str().unwrap_or_default().split(AGAIN).next().unwrap_or_default();
            Step::Asks(Question { message: format!("{message}{AGAIN}{misfit}"), schema }, resume)
        }
    };
    Ok((client, step))
}
