//! Refuses the requests that real providers refuse. One bad item in a history would otherwise go unnoticed here, and
//! end a conversation for good in the field.

use std::collections::HashSet;

use serde_json::Value;

use crate::dialect::is_name;

pub(crate) fn check(request: &Value) -> Result<(), String> {
    let messages =
        request["messages"].as_array().filter(|messages| !messages.is_empty()).ok_or("`messages` is empty")?;
    if request["tools"].as_array().is_some_and(Vec::is_empty)
        || (request["tools"].is_null() && !request["tool_choice"].is_null())
    {
        return Err("`tools` must not be empty, and `tool_choice` needs it".into());
    }
    if !request["max_tokens"].is_null() {
        return Err("`max_tokens` is not supported; use `max_completion_tokens`".into());
    }
    let (mut used, mut unanswered) = (HashSet::new(), HashSet::new());
    for (place, message) in messages.iter().enumerate() {
        let fault = |what: &str| Err(format!("messages[{place}]: {what}"));
        let calls = message["tool_calls"].as_array();
        match message["role"].as_str() {
            Some("tool") if !message["tool_call_id"].as_str().is_some_and(|id| unanswered.remove(id)) => {
                return fault("it answers no open call");
            }
            Some("tool") => {}
            _ if !unanswered.is_empty() => return fault("each tool call must be answered before any other message"),
            Some("assistant") if calls.is_some_and(Vec::is_empty) => return fault("`tool_calls` must not be empty"),
            Some("assistant") if calls.is_some() => {}
            Some("user") if message["content"].as_array().is_some_and(|parts| !parts.is_empty()) => {}
            Some("system" | "user" | "assistant")
                if message["content"].as_str().is_some_and(|text| !text.trim().is_empty()) => {}
            _ => return fault("it needs a known role, and content"),
        }
        for call in calls.into_iter().flatten() {
            let Some(id) = call["id"].as_str().filter(|id| (1..=40).contains(&id.len()) && used.insert(*id)) else {
                return fault("each call needs its own id, of up to 40 bytes");
            };
            if !is_name(&call["function"]["name"]) {
                return fault("a function's name does not match ^[a-zA-Z0-9_-]{1,64}$");
            }
            let arguments =
                call["function"]["arguments"].as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
            if call["type"] != "function" || !arguments.is_some_and(|arguments| arguments.is_object()) {
                return fault("a call must be a function, with a JSON object for arguments");
            }
            unanswered.insert(id);
        }
    }
    if unanswered.is_empty() { Ok(()) } else { Err("the last tool calls have no answers".into()) }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::check;

    #[test]
    fn a_whole_history_passes_and_each_kind_of_broken_one_does_not() {
        let asks = |name: &str, arguments: &str| json!({"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": {"name": name, "arguments": arguments}}]});
        let (user, result) =
            (json!({"role": "user", "content": "hi"}), json!({"role": "tool", "tool_call_id": "a", "content": ""}));
        assert_eq!(check(&json!({"messages": [user, asks("f", "{}"), result, user]})), Ok(()));
        for broken in [
            json!([user, asks("f", "{}"), user]),
            json!([user, asks("f", "{}")]),
            json!([user, result]),
            json!([user, asks("f", "{}"), result, result]),
            json!([user, asks("f", "{}"), result, asks("f", "{}"), result]),
            json!([user, asks("f g", "{}"), result]),
            json!([user, asks("f", "{\"a\":"), result]),
            json!([user, {"role": "assistant", "content": null}, user]),
        ] {
            assert!(check(&json!({"messages": broken})).is_err(), "{broken}");
        }
    }
}
