//! Refuses what OpenAI refuses of a request that nothing stored lies behind.

use std::collections::HashSet;

use serde_json::Value;

use super::encrypted;
use crate::dialect::{ensure, is_name, list, text};

pub(crate) fn check(request: &Value) -> Result<(), String> {
    let (items, tools) = (list(&request["input"]), list(&request["tools"]));
    ensure(!items.is_empty() || request["input"].is_string(), "Missing required parameter: 'input'.")?;
    for field in ["messages", "max_tokens", "max_completion_tokens", "reasoning_effort"] {
        ensure(request[field].is_null(), &format!("Unknown parameter: '{field}'."))?;
    }
    ensure(request["tool_choice"].is_null() || !tools.is_empty(), "`tool_choice` needs `tools`")?;
    let is_flat = |tool: &Value| tool["type"] == "function" && is_name(&tool["name"]);
    ensure(tools.iter().all(is_flat), "each tool needs a `name` that matches ^[a-zA-Z0-9_-]{1,64}$")?;
    let mut history = History::default();
    for (place, item) in items.iter().enumerate() {
        let taken = match text(&item["type"]) {
            "reasoning" => history.reasoning(request, item, items.get(place + 1)),
            _ => history.take(item),
        };
        taken.map_err(|fault| format!("input[{place}]: {fault}"))?;
    }
    history.open.iter().next().map_or(Ok(()), |id| Err(format!("No tool output found for function call {id}.")))
}

#[derive(Default)]
struct History<'a> {
    used: HashSet<&'a str>,
    open: HashSet<&'a str>,
    /// The assistant's present turn has reasoning.
    has_reasoned: bool,
}

impl<'a> History<'a> {
    fn reasoning(&mut self, request: &Value, item: &Value, next: Option<&Value>) -> Result<(), String> {
        self.has_reasoned = true;
        let sealed = item["encrypted_content"].as_str().ok_or("Item not found. Items are not persisted.")?;
        ensure(sealed == encrypted(request, text(&item["id"])), "The encrypted content could not be verified.")?;
        ensure(item["summary"].is_array(), "Missing required parameter: 'summary'.")?;
        let is_followed = next.is_some_and(|next| next["id"].is_string());
        ensure(is_followed, "Item of type 'reasoning' was provided without its required following item.")
    }

    fn take(&mut self, item: &'a Value) -> Result<(), String> {
        let is_tied = text(&item["id"]).ends_with('r');
        ensure(!is_tied || self.has_reasoned, "Item was provided without its required 'reasoning' item.")?;
        let call = text(&item["call_id"]);
        match (text(&item["type"]), text(&item["role"])) {
            ("function_call", _) => {
                self.open.insert(call);
                ensure((1..=64).contains(&call.len()) && self.used.insert(call), "each call needs its own call_id")?;
                ensure(is_name(&item["name"]) && item["arguments"].is_string(), "a call needs a name and arguments")
            }
            ("function_call_output", _) => {
                self.has_reasoned = false;
                ensure(self.open.remove(call), "No tool call found for this function call output.")?;
                content(&item["output"], &["input_text", "input_image"])
            }
            ("message" | "", "assistant") => content(&item["content"], &["output_text", "refusal"]),
            ("message" | "", "user" | "system" | "developer") => {
                self.has_reasoned = false;
                content(&item["content"], &["input_text", "input_image"])
            }
            _ => Err("it needs a known type and role".into()),
        }
    }
}

fn content(content: &Value, kinds: &[&str]) -> Result<(), String> {
    let is_known = |part: &Value| kinds.contains(&text(&part["type"]));
    let fits = content.is_string() || content.as_array().is_some_and(|parts| parts.iter().all(is_known));
    ensure(fits, &format!("its content must be a string, or parts of the types {kinds:?}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::Reply;

    #[test]
    fn a_whole_history_passes_and_each_kind_of_broken_one_does_not() {
        let items = crate::responses::items(&Reply::call("f", json!({})).thinking("hm"), &json!({}));
        let (thought, call, user) = (&items[0], &items[1], json!({"role": "user", "content": "hi"}));
        let result = json!({"type": "function_call_output", "call_id": call["call_id"], "output": ""});
        assert_eq!(check(&json!({"input": [user, thought, call, result]})), Ok(()));
        for (request, fault) in [
            (json!({"input": [user, thought, call]}), "No tool output"),
            (json!({"input": [user, result]}), "No tool call"),
            (json!({"input": [user, call, result]}), "required 'reasoning'"),
            (json!({"input": [user, thought, user]}), "following item"),
            (json!({"input": [user, {"type": "reasoning", "id": thought["id"]}, call, result]}), "not persisted"),
            (json!({"input": [user, thought, call, result], "model": "another"}), "verified"),
            (json!({"input": [user], "tools": [{"type": "function", "function": {"name": "f"}}]}), "`name`"),
        ] {
            assert!(check(&request).is_err_and(|said| said.contains(fault)), "{request}: {:?}", check(&request));
        }
    }
}
