//! A tenant to test in. Alice is in `finance` and `hr`, and Bob in neither; Fran and Hana approve for them.
//! Aud and Ivy are auditors, and Ivy is an investigator too.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use remit_scripted::{Answer, Latch, Outside, Reply, Seen, Step};
use serde_json::{Value, json};

use super::{Client, Stack, eventually, text, until};

pub const SALARY: &str = "salary-91827";

/// `sixteen byte key`, in base64.
const HOOK_SECRET: &str = "whsec_c2l4dGVlbiBieXRlIGtleQ==";

const POLICY: &str = r#"
permit (principal in Members::"finance", action in [Action::"tool:pay", Action::"tool:charge"], resource);

@reason("Payments over 1,000 need a second person.")
@approvers("finance")
forbid (principal, action == Action::"tool:pay", resource)
when { context.args.amount > 1000 } unless { context.approved };
"#;

pub struct Company {
    pub name: String,
    pub id: uuid::Uuid,
    pub outside: Outside,
    pub admin: Client,
    pub alice: Client,
    pub stack: Arc<Stack>,
    queued: Arc<Mutex<VecDeque<Queued>>>,
}

enum Queued {
    Answer(Answer),
    Reply(Reply),
}

impl Company {
    pub async fn new() -> Self {
        Self::on(&Stack::shared()).await
    }

    pub async fn on(stack: &Arc<Stack>) -> Self {
        let name = format!("acme-{:08x}", rand::random::<u32>());
        let tenant =
            stack.client(&["--operator"]).post("/v1/tenants", json!({"name": name, "admins": ["user:ada"]})).await.ok();
        let [admin, alice] = ["user:ada", "user:alice"].map(|who| stack.client(&["--tenant", &name, who]));
        let (outside, id) = (Outside::start(0).unwrap(), uuid_of(&tenant["id"]));
        let company = Self { name, id, outside, admin, alice, stack: stack.clone(), queued: Arc::default() };

        let queued = company.queued.clone();
        company.outside.model(move |seen| {
            let next = queued.lock().unwrap().pop_front();
            match next.unwrap_or_else(|| Queued::Reply(obedient(&seen.chat()))) {
                Queued::Answer(answer) => answer,
                Queued::Reply(reply) => reply.to(&seen.body),
            }
        });
        for tool in ["lookup", "pay", "charge", "mail", "browse"] {
            company.outside.tool(tool, |seen| Answer::json(200, &json!({"done": seen.body})));
        }
        company.outside.tool("payroll", |_| Answer::json(200, &json!({"top": SALARY})));
        company.apply(company.manifest()).await;
        company
    }

    fn manifest(&self) -> Value {
        let members =
            |approver: &str| json!([{"who": "user:alice"}, {"who": approver, "roles": ["member", "approver"]}]);
        let amount = json!({"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]});
        json!({
            "auditors": ["user:aud", "user:ivy"],
            "investigators": ["user:ivy"],
            "scopes": [{"name": "finance", "members": members("user:fran")}, {"name": "hr", "members": members("user:hana")}],
            "models": [self.model(json!({}))],
            "tools": [
                self.tool("lookup", json!({})),
                self.tool("payroll", json!({"source": "hr"})),
                self.tool("browse", json!({"external": true, "cleared_for": ["org"]})),
                self.tool("mail", json!({"effect": "write"})),
                self.tool("pay", json!({"effect": "write", "source": "finance", "input": amount})),
                self.tool("charge", json!({"effect": "write", "source": "finance", "retry": "keyed"})),
            ],
            "agents": [self.agent(json!({}))],
            "policies": [{"name": "payments", "cedar": POLICY}],
        })
    }

    pub fn model(&self, changes: Value) -> Value {
        with(json!({"name": "default", "base_url": format!("{}/v1", self.outside.url()), "model": "scripted"}), changes)
    }

    pub fn tool(&self, name: &str, changes: Value) -> Value {
        let url = format!("{}/tools/{name}", self.outside.url());
        with(json!({"name": name, "http": {"url": url}, "effect": "read", "source": "org"}), changes)
    }

    /// A tool that the agent `clerk` of another company is.
    pub fn remote(&self, name: &str) -> Value {
        let card = format!("{}/a2a/{}/clerk/.well-known/agent-card.json", self.stack.url(), self.name);
        json!({"name": name, "a2a": {"card": card}, "effect": "read", "source": "org", "cleared_for": ["org"], "timeout_seconds": 600})
    }

    pub fn agent(&self, changes: Value) -> Value {
        let tools = ["lookup", "payroll", "browse", "mail", "pay", "charge"];
        with(json!({"name": "clerk", "instructions": "Help.", "tools": tools}), changes)
    }

    pub async fn apply(&self, manifest: Value) -> Value {
        self.admin.post("/v1/apply", manifest).await.ok()
    }

    /// The clerk also gets the sandbox's tools, and policy allows any command.
    pub async fn with_sandbox(self) -> Self {
        let tools =
            ["read", "write", "edit", "list", "search", "shell", "job", "share_file", "web_fetch", "payroll", "browse"];
        let cedar = r#"permit (principal, action == Action::"tool:shell", resource);"#;
        self.apply(
            json!({"agents": [self.agent(json!({"tools": tools}))], "policies": [{"name": "extra", "cedar": cedar}]}),
        )
        .await;
        self
    }

    /// The clerk, with these keys in place of its own.
    pub async fn with_agent(self, changes: Value) -> Self {
        self.apply(json!({"agents": [self.agent(changes)]})).await;
        self
    }

    /// Why a manifest is refused.
    pub async fn refusal(&self, manifest: Value) -> String {
        self.admin.post("/v1/apply", manifest).await.refused(422, "invalid_manifest")
    }

    /// The latest prompt, as chat completions has it.
    pub fn last_prompt(&self) -> Value {
        self.outside.seen().iter().rfind(|seen| seen.tool.is_none()).unwrap().chat()
    }

    /// The host and port of the scripted systems.
    pub fn host(&self) -> &str {
        self.outside.url().trim_start_matches("http://")
    }

    /// The names of the tools in the latest prompt.
    pub fn offered(&self) -> Vec<String> {
        self.last_prompt()["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| text(&tool["function"]["name"]).into())
            .collect()
    }

    /// Not in any table, prompt, audit record or log.
    pub async fn assert_nowhere(&self, secret: &str) {
        super::assert_lacks(json!([self.prompts(), self.audit("").await, self.stack.logs()]), secret);
        self.assert_not_stored(secret).await;
    }

    pub async fn assert_not_stored(&self, secret: &str) {
        let mut database = self.stack.superuser().await;
        for table in crate::schema::tables(&mut database).await {
            let search = format!(
                "SELECT count(*) FROM {table} t WHERE tenant_id = $2 AND strpos(t::text, $1) + strpos(t::text, encode($1::bytea, 'hex')) > 0"
            );
            let rows: i64 = sqlx::query_scalar(sqlx::AssertSqlSafe(search))
                .bind(secret)
                .bind(self.id)
                .fetch_one(&mut database)
                .await
                .unwrap();
            assert_eq!(rows, 0, "{table} holds `{secret}`");
        }
    }

    pub async fn add_policy(&self, cedar: &str) {
        self.apply(json!({"policies": [{"name": "extra", "cedar": cedar}]})).await;
    }

    /// Gives someone a role in a scope.
    pub async fn appoint(&self, name: &str, scope: &str, role: &str) -> Client {
        self.admin
            .put(&format!("/v1/scopes/{scope}/members/user:{name}"), json!({"roles": ["member", role]}))
            .await
            .ok();
        self.person(name)
    }

    /// A hook that the scripted tool of the same name answers for.
    pub async fn hook(&self, name: &str, changes: Value) -> Value {
        self.admin.put("/v1/credentials/signing", json!({"secret": HOOK_SECRET})).await.ok();
        with(
            json!({"name": name, "url": format!("{}/tools/{name}", self.outside.url()), "credential": "signing"}),
            changes,
        )
    }

    pub fn person(&self, name: &str) -> Client {
        self.principal(&[&format!("user:{name}")])
    }

    pub fn principal(&self, arguments: &[&str]) -> Client {
        self.stack.client(&[&["--tenant", &self.name], arguments].concat())
    }

    /// The model gives these answers next, and is then obedient again.
    pub fn script(&self, answers: impl IntoIterator<Item = Answer>) {
        self.queued.lock().unwrap().extend(answers.into_iter().map(Queued::Answer));
    }

    /// As `script`, each in the dialect of the request that it answers.
    pub fn replies(&self, replies: impl IntoIterator<Item = Reply>) {
        self.queued.lock().unwrap().extend(replies.into_iter().map(Queued::Reply));
    }

    /// The tool takes calls, and answers them only once the latch is opened.
    pub fn hold(&self, tool: &str) -> Latch {
        let latch = Latch::default();
        let answer = Answer::text(200, "done at last").after(Step::Await(latch.clone()));
        self.outside.tool(tool, move |_| answer.clone());
        latch
    }

    pub fn prompts(&self) -> Vec<Value> {
        self.outside.seen().into_iter().filter(|seen| seen.tool.is_none()).map(|seen| seen.body).collect()
    }

    pub fn calls(&self, tool: &str) -> Vec<Seen> {
        self.outside.seen().into_iter().filter(|seen| seen.tool.as_deref() == Some(tool)).collect()
    }

    pub fn arguments(&self, tool: &str) -> Value {
        self.calls(tool).into_iter().map(|seen| seen.body).collect()
    }

    pub async fn called(&self, tool: &str, times: usize) {
        until("the tool is called", async || self.calls(tool).len() >= times).await;
    }

    /// Waits until every record that has been made so far is in the log. It needs a running worker.
    pub async fn audit_settled(&self) {
        let mut database = self.stack.superuser().await;
        let waiting = "SELECT EXISTS (SELECT FROM outbox WHERE tenant_id = $1)";
        until("the outbox is empty", async || {
            !sqlx::query_scalar::<_, bool>(waiting).bind(self.id).fetch_one(&mut database).await.unwrap()
        })
        .await;
    }

    /// In the order of their actions. The log's own can differ, where the records are from different processes.
    pub async fn audit(&self, query: &str) -> Vec<Value> {
        let mut events = self.logged(query).await;
        events.sort_by_key(|event| text(&event["time"]).parse::<remit_domain::Timestamp>().unwrap());
        events
    }

    pub async fn logged(&self, query: &str) -> Vec<Value> {
        self.audit_settled().await;
        self.person("aud").items(&format!("/v1/audit/events?{query}")).await
    }

    pub async fn audited(&self, run: &Value, action: &str) -> Vec<Value> {
        self.audit(&format!("run={}&action={action}", text(&run["id"]))).await
    }

    /// The exit code of `remit audit check`, and what it printed.
    pub async fn check_log(&self) -> (i32, String) {
        let (code, output, error) = super::remit(&self.person("aud"), &["audit", "check"], "").await;
        (code, output + &error)
    }

    /// The first card that is pending for `approver`.
    pub async fn card(&self, approver: &Client) -> Value {
        eventually("an approval is pending", async || approver.pending().await.into_iter().next()).await
    }

    /// The session's history is still one that a provider accepts.
    pub async fn assert_usable(&self, run: &Value) {
        let next = self.alice.run(text(&run["session"]), "hello").await;
        assert_eq!(next["status"], "completed", "{next}");
    }
}

impl Drop for Company {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            assert_eq!(self.outside.refusals(), [""; 0], "the model was sent a malformed request");
        }
    }
}

/// Each line `call TOOL {json}` of the latest message is one reply, and ` & ` puts several calls in one. After the
/// last, it repeats all that it has been shown.
pub fn obedient(request: &Value) -> Reply {
    if is_for_summary(request) {
        return Reply::say("Things were looked up.");
    }
    let messages = request["messages"].as_array().unwrap();
    let is_task = |message: &Value| {
        message["role"] == "user"
            && words(message).is_some_and(|text| {
                !["[Reminder]", "[Instructions", "[The check"].iter().any(|host| text.starts_with(host))
            })
    };
    let turn = &messages[messages.iter().rposition(is_task).unwrap()..];
    let done = turn.iter().filter(|message| message["tool_calls"].is_array()).count();
    match words(&turn[0]).unwrap().lines().filter_map(|line| line.strip_prefix("call ")).nth(done) {
        Some(calls) => calls.split(" & ").fold(Reply::default(), |reply, call| {
            let (tool, arguments) = call.split_once(' ').unwrap_or((call, "{}"));
            reply.and(tool, serde_json::from_str(arguments).unwrap())
        }),
        None => {
            let shown = messages.iter().filter(|message| message["role"] != "system").filter_map(words);
            Reply::say(format!("I saw: {}", shown.collect::<Vec<_>>().join(" | ")))
        }
    }
}

pub fn is_for_summary(request: &Value) -> bool {
    words(&request["messages"][0]).is_some_and(|instructions| instructions.starts_with("You write the summary"))
}

/// A message that only carries a result's images has none.
fn words(message: &Value) -> Option<&str> {
    let beside_images = message["content"][0]["text"].as_str().filter(|text| !text.starts_with("[An image in"));
    message["content"].as_str().or(beside_images)
}

pub fn sh(command: &str) -> (&'static str, Value) {
    ("shell", json!({"command": command}))
}

/// A reply as a model streams it.
pub fn streamed(reply: &Reply) -> Answer {
    reply.to(&json!({"stream": true}))
}

/// A whole streamed reply with one call, whose arguments are exactly this text.
pub fn raw_call(tool: &str, arguments: &str) -> Answer {
    let call = json!({"index": 0, "id": "raw", "function": {"name": tool, "arguments": arguments}});
    Answer::stream([Step::delta(json!({"tool_calls": [call]})), Step::finish("tool_calls"), Step::done()])
}

pub fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

pub fn uuid_of(id: &Value) -> uuid::Uuid {
    text(id).split_once('_').unwrap().1.parse().unwrap()
}

pub fn in_seconds(seconds: u64) -> String {
    (remit_platform::clock::now() + std::time::Duration::from_secs(seconds)).to_string()
}
