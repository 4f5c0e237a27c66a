//! Asks a hook, in a request that is signed as Standard Webhooks says. An answer that is not understood is a failure.

use remit_domain::{Decision, HookOutcome, HookPoint, HookReport, ScopeName, Text, limits};
use remit_kernel::HookAct;
use remit_platform::{
    clock,
    egress::{Connection, Egress, read_some, root_cause},
};
use remit_store::Ticket;
use reqwest::header::CONTENT_TYPE;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::credential::Auth;

/// JSON can spell one byte of a text with six.
const ANSWER_BYTES: usize = limits::REPLY_BYTES * 6;

/// A misspelt `args` would let the call go as it was, so no other key is taken.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    decision: Decision,
    reason: Option<String>,
    /// Kept as written, so that the gate sees the hook's own digits.
    args: Option<Box<RawValue>>,
    text: Option<String>,
    approvers: Option<ScopeName>,
}

pub(crate) async fn call(egress: &Egress, ticket: &Ticket, act: &HookAct, auth: &Auth) -> HookReport {
    let limit = act.hook.spec.timeout_seconds;
    let answered = tokio::time::timeout(limit.duration(), ask(egress, ticket, act, auth)).await;
    let report = answered.unwrap_or_else(|_| Err(format!("It did not answer within {limit}.")));
    let HookReport { outcome, reason, change, approvers } =
        report.unwrap_or_else(|cause| HookReport::plain(HookOutcome::Failed, cause));
    let masked = |text: Text, most| auth.mask.and_cut(&text, false, most).0.into();
    HookReport {
        outcome,
        reason: masked(reason, limits::COMMENT_BYTES),
        change: change.map(|text| masked(text, usize::MAX)),
        approvers,
    }
}

async fn ask(egress: &Egress, ticket: &Ticket, act: &HookAct, auth: &Auth) -> Result<HookReport, String> {
    let unreached = |cause: String| format!("It could not be reached: {cause}.");
    let request = egress
        .post(act.hook.spec.url.url().clone(), Connection::Pooled)
        .map_err(|error| unreached(error.to_string()))?;
    ticket.still_valid().await;
    let headers = signed(auth.secret(), format!("{}_{}", ticket.run(), ticket.intent()), &act.body);
    let request = headers
        .into_iter()
        .fold(request.header(CONTENT_TYPE, "application/json"), |request, (name, value)| request.header(name, value));
    let mut response = request.body(act.body.clone()).send().await.map_err(|error| unreached(root_cause(error)))?;
    if !response.status().is_success() {
        return Err(format!("It answered {}.", response.status()));
    }
    match read_some(&mut response, ANSWER_BYTES).await {
        _ if act.point == HookPoint::AfterTool => Ok(HookReport::plain(HookOutcome::Allow, "")),
        (_, Some(error)) => Err(format!("Its answer broke off: {}.", root_cause(error))),
        (body, None) => {
            understood(&body, act.point).map_err(|fault| format!("Its answer was not understood: {fault}."))
        }
    }
}

/// A fault never repeats the answer, which may hold the very text that is being checked.
fn understood(body: &[u8], point: HookPoint) -> Result<HookReport, &'static str> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let shape = "expected a JSON object with `decision` (allow, deny or ask), and no keys but `reason`, `args`, `text` and `approvers`";
    let answer = serde_json::from_slice(body).ok().filter(|_| body.trim_ascii_start().starts_with(b"{"));
    let Answer { decision, reason, args, text, approvers } = answer.ok_or(shape)?;
    let change: Option<Text> = match (point, args, text) {
        _ if decision == Decision::Deny => None,
        (HookPoint::BeforeTool, args, None) => args.map(|args| args.get().into()),
        (HookPoint::BeforeTool, ..) => return Err("before a tool call, it may change `args` and not `text`"),
        _ if decision == Decision::Ask => return Err("it may ask only before a tool call"),
        (_, None, text) => text.map(Into::into),
        _ => return Err("here it may change `text` and not `args`"),
    };
    if change.as_ref().is_some_and(|change| change.len() > limits::REPLY_BYTES) {
        return Err("its change is too long");
    }
    Ok(HookReport { outcome: decision.into(), reason: reason.unwrap_or_default().into(), change, approvers })
}

/// The three headers of Standard Webhooks, for a request that is sent now.
pub(crate) fn signed(secret: &str, id: String, body: &str) -> [(String, String); 3] {
    let seconds = clock::now().micros() / 1_000_000;
    [
        ("webhook-signature".into(), remit_platform::signature::sign(secret, &id, seconds, body.as_bytes())),
        ("webhook-id".into(), id),
        ("webhook-timestamp".into(), seconds.to_string()),
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_that_could_mean_something_else_is_a_failure() {
        let before_tool = [
            r#"{"decision":"allow","arg":{}}"#,
            r#"{"decision":"allow","text":"x"}"#,
            r#"{"decision":"deny","decision":"allow"}"#,
        ];
        for body in before_tool.into_iter().chain([
            "",
            "{}",
            "true",
            r#"["allow",null,null,null,null]"#,
            r#"{"decision":"yes"}"#,
        ]) {
            assert!(understood(body.as_bytes(), HookPoint::BeforeTool).is_err(), "{body}");
        }
        for body in [r#"{"decision":"ask"}"#, r#"{"decision":"allow","args":{}}"#] {
            assert!(understood(body.as_bytes(), HookPoint::Output).is_err(), "{body}");
        }
        let report =
            understood(br#"{"decision":"ALLOW","args":{"n":1.10000000000000000001}}"#, HookPoint::BeforeTool).unwrap();
        assert_eq!(report.change.as_deref(), Some(r#"{"n":1.10000000000000000001}"#));
    }
}
