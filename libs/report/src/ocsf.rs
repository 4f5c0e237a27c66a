//! OCSF 1.8, as the class API Activity. What the schema has no place for is under `unmapped`.

use serde_json::{Value, json};

use crate::Event;

const API_ACTIVITY: u32 = 6003;

impl Event {
    pub fn ocsf(&self) -> Value {
        let (activity_id, activity_name) = match self.action.rsplit('.').next() {
            Some("create" | "add" | "upload" | "issue" | "place" | "join") => (1, "Create"),
            Some("read" | "reveal" | "export") => (2, "Read"),
            Some("update" | "set" | "change" | "apply" | "write" | "rename" | "save") => (3, "Update"),
            Some("delete" | "remove" | "erase" | "expire" | "revoke" | "leave") => (4, "Delete"),
            _ => (99, self.action.as_str()),
        };
        let is_refusal = self.action == "request.refuse";
        // Allowed, denied, and other: it waits for an approval.
        let (action_id, disposition_id) = match self.decision.as_deref() {
            Some("allow" | "approve") => (Some(1), Some(1)),
            Some("deny") => (Some(2), Some(2)),
            Some("ask") => (Some(99), Some(14)),
            _ => (is_refusal.then_some(2), is_refusal.then_some(2)),
        };
        let status_id = match self.outcome.as_deref() {
            Some("error" | "failed" | "damaged" | "altered") => 2,
            Some("unknown") => 0,
            Some("cancelled" | "interrupted") => 99,
            _ => 1 + u32::from(is_refusal),
        };
        let tool = self
            .tool
            .iter()
            .map(|tool| json!({"type": "tool", "name": tool, "version": self.tool_version.map(|it| it.to_string())}));
        let sources = self.sources.iter().map(|source| json!({"type": "source", "uid": source}));
        let target = self.target.iter().map(|target| json!({"type": "target", "uid": target}));
        let rules = self.rules.iter().map(|rule| {
            json!({"decision": self.decision, "policy": {"name": rule.name, "version": rule.version.map(|it| it.to_string()), "desc": rule.reason}})
        });
        without_nulls(json!({
            "category_uid": 6,
            "class_uid": API_ACTIVITY,
            "type_uid": API_ACTIVITY * 100 + activity_id,
            "activity_id": activity_id,
            "activity_name": activity_name,
            "time": self.time.micros() / 1000,
            "severity_id": if action_id == Some(2) || status_id == 2 { 2 } else { 1 },
            "status_id": status_id,
            "status": self.outcome.as_ref().filter(|_| status_id == 99),
            "status_code": self.outcome,
            "status_detail": self.cause,
            "action_id": action_id,
            "action": (action_id == Some(99)).then_some("Ask"),
            "disposition_id": disposition_id,
            "metadata": {
                "version": "1.8.0",
                "profiles": ["ai_operation", "security_control", "trace"],
                "product": {"name": "Remit", "vendor_name": "Remit"},
                "uid": self.id,
                "tenant_uid": self.tenant,
                "sequence": self.index,
                "logged_time": self.logged_at.micros() / 1000,
                "correlation_uid": self.run,
            },
            "actor": {
                "user": self.actor_id.map(|id| json!({"uid": id, "name": self.actor})),
                "app_name": self.via.as_deref().or(self.actor_id.is_none().then_some("Remit")),
                "session": self.session.map(|session| json!({"uid": session})),
            },
            "src_endpoint": {"svc_name": "remit"},
            "api": {"operation": self.action, "request": self.call.as_ref().map(|call| json!({"uid": call}))},
            "resources": tool.chain(sources).chain(target).collect::<Value>(),
            "authorizations": rules.collect::<Value>(),
            // The record has the manifest's name for the model, and not its maker.
            "ai_model": self.model.as_ref().map(|model| json!({"name": model, "ai_provider": "Unknown"})),
            "message_context": self.agent.as_ref().map(|agent| json!({
                "application": {"name": agent},
                "prompt_tokens": self.usage.map(|usage| usage.input_tokens),
                "completion_tokens": self.usage.map(|usage| usage.output_tokens),
            })),
            "trace": self.trace.map(|trace| json!({"uid": trace})),
            "unmapped": {
                "seq": self.seq, "scope": self.scope, "audience": self.audience, "agent_version": self.agent_version, "engine": self.engine,
                "decision": self.decision, "approvers": self.approvers, "approved_by": self.approved_by, "untrusted": self.untrusted,
                "cost": self.cost, "count": self.count, "reason": self.reason, "payload_hash": self.payload_hash,
            },
        }))
    }
}

/// OCSF leaves out what does not apply.
fn without_nulls(value: Value) -> Value {
    let applies = |(_, value): &(String, Value)| !value.is_null() && *value != json!([]);
    match value {
        Value::Object(fields) => {
            fields.into_iter().filter(applies).map(|(key, value)| (key, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}
