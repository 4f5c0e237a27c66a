//! The A2A server. `make interop` runs the official clients against it.

use reqwest::{Method, RequestBuilder};

use crate::harness::*;

const ASK: &str = r#"call ask_user {"question":"Which day?"}"#;

/// A client of the agent `clerk`.
struct Peer(Client, String);

impl Peer {
    fn request(&self, method: &str, params: Value) -> RequestBuilder {
        self.0
            .request(Method::POST, &self.1)
            .json(&json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}))
    }

    async fn answer(&self, method: &str, params: Value) -> Value {
        let answer = Response::of(self.request(method, params)).await.ok();
        assert_eq!(answer["id"], 7);
        answer
    }

    async fn call(&self, method: &str, params: Value) -> Value {
        let answer = self.answer(method, params).await;
        answer.get("result").unwrap_or_else(|| panic!("{answer}")).clone()
    }

    async fn code(&self, method: &str, params: Value) -> Value {
        self.answer(method, params).await["error"]["code"].take()
    }

    async fn send(&self, words: &str, changes: Value) -> Value {
        self.call("SendMessage", message(words, changes)).await["task"].take()
    }

    async fn stream(&self, method: &str, params: Value) -> EventStream {
        EventStream::of(self.request(method, params)).await
    }
}

fn message(words: &str, changes: Value) -> Value {
    json!({"message": with(json!({"messageId": rand::random::<u64>().to_string(), "role": "ROLE_USER", "parts": [{"text": words}]}), changes)})
}

fn peer(acme: &Company, client: Client) -> Peer {
    Peer(client, format!("/a2a/{}/clerk", acme.name))
}

async fn company() -> (Company, Peer) {
    let acme = Company::new().await;
    let clerk = acme.agent(json!({"a2a": true, "description": "Does the books.", "tools": ["ask_user", "lookup", "payroll", "pay", "mail"]}));
    acme.apply(json!({"agents": [clerk, {"name": "private"}]})).await;
    acme.admin.put("/v1/scopes/org/members/agent:planner", json!({})).await.ok();
    let alice = peer(&acme, acme.alice.clone());
    (acme, alice)
}

fn state(task: &Value) -> &str {
    text(&task["status"]["state"]).trim_start_matches("TASK_STATE_")
}

#[tokio::test]
async fn a_subagents_ask_is_the_tasks_own() {
    let acme = Company::new().await.with_agent(json!({"a2a": true, "tools": ["spawn_agent", "mail"]})).await;
    let alice = peer(&acme, acme.alice.clone());
    let task = alice.send(&script(&[crate::subagents::spawn("general", &[("mail", json!({}))])]), json!({})).await;
    assert_eq!(state(&task), "INPUT_REQUIRED");
    let decision =
        json!({"approval": task["status"]["message"]["parts"][1]["data"]["approval"], "decision": "approve"});
    let task = alice.send("", json!({"taskId": task["id"], "parts": [{"data": decision}]})).await;
    assert_eq!((state(&task), acme.calls("mail").len()), ("COMPLETED", 1));
}

#[tokio::test]
async fn only_an_agent_that_opts_in_has_a_card_and_the_extended_one_is_the_callers() {
    let (acme, alice) = company().await;
    let card = async |agent: &str, version: &str| {
        let path = format!("/a2a/{}/{agent}/.well-known/agent-card.json", acme.name);
        Response::of(Client::shared("").request(Method::GET, &path).header("A2A-Version", version)).await
    };
    let (new, old) = (card("clerk", "1.0").await.ok(), card("clerk", "0.3").await.ok());
    assert_eq!((&new["description"], &new["url"]), (&json!("Does the books."), &json!(null)));
    assert_eq!(old["url"], new["supportedInterfaces"][0]["url"]);
    assert_eq!(old["url"], format!("{}{}", acme.alice.url, alice.1));
    assert_lacks(new, "payroll");
    let (closed, absent) = (card("private", "").await, card("nobody", "").await);
    assert_eq!((closed.status, closed.body), (404, absent.body));

    assert_has(alice.call("GetExtendedAgentCard", json!({})).await, "tool:payroll");
    assert_lacks(peer(&acme, acme.person("bob")).call("GetExtendedAgentCard", json!({})).await, "tool:payroll");
    let (other, _) = company().await;
    for stranger in
        [Peer(other.alice.clone(), alice.1), Peer(acme.alice.clone(), format!("/a2a/{}/private", acme.name))]
    {
        assert_eq!(Response::of(stranger.request("SendMessage", message("hi", json!({})))).await.status, 404);
    }
}

#[tokio::test]
async fn a_context_is_a_session_and_a_task_is_a_run_which_a_repeated_message_does_not_start_again() {
    let (acme, alice) = company().await;
    let parts = json!([{"text": "call lookup"}, {"data": {"fruit": "kiwi"}}, {"raw": "bWFuZ28=", "filename": "a.txt", "mediaType": "text/plain"}]);
    let first = json!({"messageId": "m1", "parts": parts});
    let (task, twin) = tokio::join!(alice.send("", first.clone()), alice.send("", first));
    assert_eq!((state(&task), &task["id"], acme.calls("lookup").len()), ("COMPLETED", &twin["id"], 1));
    assert_has(alice.answer("SendMessage", message("other words", json!({"messageId": "m1"}))).await, "another");
    let run = acme.alice.settled(&task).await;
    assert_eq!((&run["session"], &run["output"]), (&task["contextId"], &task["artifacts"][0]["parts"][0]["text"]));
    ["kiwi", "mango"].into_iter().for_each(|word| assert_has(&run["output"], word));
    assert_eq!(each(&acme.audited(&run, "run.create").await, "/actor"), json!(["user:alice"]));

    let next = alice.send("more", json!({"contextId": task["contextId"]})).await;
    assert_has(&next["artifacts"], "kiwi");
    let page = alice.call("ListTasks", json!({"pageSize": 1})).await;
    let rest = alice.call("ListTasks", json!({"pageToken": page["nextPageToken"]})).await;
    assert_eq!(
        [&page["totalSize"], &page["tasks"][0]["id"], &rest["tasks"][0]["id"]],
        [&json!(2), &next["id"], &task["id"]]
    );
    assert_lacks(page, "artifacts");
}

#[tokio::test]
async fn a_question_and_an_approval_need_input_and_an_agent_cannot_approve() {
    let (acme, alice) = company().await;
    let task = alice.send(ASK, json!({})).await;
    assert_eq!(
        (state(&task), &task["status"]["message"]["parts"][0]["text"]),
        ("INPUT_REQUIRED", &json!("Which day?"))
    );
    assert_has(&alice.send("Friday", json!({"taskId": task["id"]})).await["artifacts"], "Friday");
    let history = alice.call("GetTask", json!({"id": task["id"], "historyLength": 3})).await["history"].take();
    assert_eq!(each(history.as_array().unwrap(), "/role"), json!(["ROLE_AGENT", "ROLE_USER", "ROLE_AGENT"]));

    let agent = peer(&acme, acme.principal(&["user:alice", "--via", "agent:planner"]));
    let task = agent.send("call mail", json!({})).await;
    let decision =
        json!({"approval": task["status"]["message"]["parts"][1]["data"]["approval"], "decision": "approve"});
    let reply = json!({"taskId": task["id"], "parts": [{"data": decision}]});
    assert_eq!(Response::of(agent.request("SendMessage", message("", reply.clone()))).await.status, 403);
    assert_eq!((state(&task), acme.calls("mail").len()), ("INPUT_REQUIRED", 0));
    assert_eq!((state(&alice.send("", reply).await), acme.calls("mail").len()), ("COMPLETED", 1));
}

#[tokio::test]
async fn the_audience_is_the_calling_agent_and_its_user_and_a_task_is_rechecked_at_each_reading() {
    let (acme, alice) = company().await;
    let task =
        peer(&acme, acme.principal(&["user:alice", "--via", "agent:planner"])).send("call payroll", json!({})).await;
    assert_eq!((state(&task), acme.calls("payroll").len()), ("COMPLETED", 0));

    let task = alice.send("call payroll", json!({})).await;
    assert_has(&task, SALARY);
    acme.admin.delete("/v1/scopes/hr/members/user:alice").await.ok();
    for (method, params) in
        [("GetTask", json!({"id": task["id"]})), ("ListTasks", json!({"includeArtifacts": true, "historyLength": 9}))]
    {
        let shown = alice.call(method, params).await;
        assert_has(&shown, "withheld");
        assert_lacks(shown, SALARY);
    }
}

#[tokio::test]
async fn i1_a_cancel_shows_in_the_reply_a_later_get_and_the_stream() {
    let (acme, alice) = company().await;
    let lookup = acme.hold("lookup");
    let waiting = alice.send(ASK, json!({})).await;
    let working = with(message("call lookup", json!({})), json!({"configuration": {"returnImmediately": true}}));
    let working = alice.call("SendMessage", working).await["task"].take();
    acme.called("lookup", 1).await;
    for task in [working, waiting] {
        let id = json!({"id": task["id"]});
        let stream = alice.stream("SubscribeToTask", id.clone()).await;
        assert_eq!(state(&alice.call("CancelTask", id.clone()).await), "CANCELED");
        lookup.open();
        assert_eq!(state(&stream.rest().await.pop().unwrap()["result"]["statusUpdate"]), "CANCELED");
        assert_eq!(state(&alice.call("GetTask", id.clone()).await), "CANCELED");
        assert_eq!(alice.code("CancelTask", id).await, -32002);
        assert_eq!(acme.audited(&task, "run.cancel").await.len(), 1);
    }
}

#[tokio::test]
async fn i2_someone_elses_task_or_context_looks_the_same_as_none() {
    let (acme, alice) = company().await;
    let (bob, task) = (peer(&acme, acme.person("bob")), alice.send(ASK, json!({})).await);
    let none = format!("run_{:032x}", 7);
    for method in ["GetTask", "CancelTask", "SubscribeToTask", "ListTaskPushNotificationConfigs"] {
        let ask = async |id: &Value| bob.answer(method, json!({"id": id, "taskId": id})).await;
        assert_eq!(ask(&task["id"]).await, ask(&json!(none)).await);
        assert_eq!(ask(&task["id"]).await["error"]["code"], -32001);
    }
    for ids in [json!({"taskId": task["id"]}), json!({"contextId": task["contextId"]})] {
        assert_eq!(bob.code("SendMessage", message("hi", ids)).await, -32001);
    }
    assert_eq!(bob.call("ListTasks", json!({"contextId": task["contextId"]})).await["totalSize"], 0);

    let chosen = json!({"contextId": "ticket-1"});
    assert_eq!(alice.send("kiwi", chosen.clone()).await["contextId"], "ticket-1");
    assert_lacks(bob.send("hi", chosen.clone()).await, "kiwi");
    assert_has(alice.send("again", chosen).await, "kiwi");
}

#[tokio::test]
async fn a_stream_begins_with_the_task_and_adds_up_to_the_answer_in_either_version() {
    let (_acme, alice) = company().await;
    let new = alice.stream("SendStreamingMessage", message("kiwi", json!({}))).await.rest().await;
    let [first, .., last] = &new[..] else { panic!("{new:?}") };
    assert_eq!(first["result"]["task"]["id"], last["result"]["statusUpdate"]["taskId"]);
    let updates = new.iter().filter_map(|event| event["result"].get("artifactUpdate"));
    let answer = updates.fold(String::new(), |before, update| {
        (if update["append"] == true { before } else { String::new() }) + text(&update["artifact"]["parts"][0]["text"])
    });
    assert_eq!(answer, "I saw: kiwi");
    assert_eq!(state(&last["result"]["statusUpdate"]), "COMPLETED");

    let old = json!({"role": "user", "parts": [{"kind": "text", "text": ASK}]});
    let old = alice.stream("message/stream", message("", old)).await.rest().await;
    let (first, last) = (&old[0]["result"], &old[old.len() - 1]["result"]);
    assert_eq!((&first["kind"], &last["final"], state(last)), (&json!("task"), &json!(true), "input-required"));
}

#[tokio::test]
async fn bad_input_gets_the_protocols_own_errors_in_each_binding() {
    let (acme, alice) = company().await;
    let done = alice.0.post(&format!("{}/message:send", alice.1), message("hi", json!({}))).await.ok()["task"].take();
    for (changes, code, reason) in [
        (json!({"taskId": done["id"]}), -32004, "UNSUPPORTED_OPERATION"),
        (json!({"taskId": "\0"}), -32001, "TASK_NOT_FOUND"),
        (json!({"parts": [{"raw": "AAAA", "mediaType": "image/png"}]}), -32005, "CONTENT_TYPE_NOT_SUPPORTED"),
        (json!({"parts": [{"text": 3}]}), -32602, "INVALID_BODY"),
        (json!({"parts": []}), -32602, "INVALID_BODY"),
        (json!({"contextId": "a\0"}), -32602, "INVALID_BODY"),
    ] {
        assert_eq!(alice.code("SendMessage", message("hi", changes.clone())).await, code, "{changes}");
        let refusal = alice.0.post(&format!("{}/message:send", alice.1), message("hi", changes)).await;
        assert_eq!(
            (refusal.status, text(&refusal.body["error"]["details"][0]["reason"])),
            (if code == -32001 { 404 } else { 400 }, reason)
        );
    }
    assert_eq!(alice.code("Dance", json!({})).await, -32601);
    assert_eq!(alice.0.post_raw(&alice.1, "{").await.body["error"]["code"], -32700);
    assert_eq!(
        Response::of(alice.request("ListTasks", json!({})).header("A2A-Version", "9.0")).await.body["error"]["code"],
        -32009
    );
    assert_eq!(acme.alice.items("/v1/sessions").await.len(), 1);
}

#[tokio::test]
async fn a_tasks_changes_are_pushed_with_its_token_which_is_never_shown() {
    let (acme, alice) = company().await;
    acme.outside.tool("inbox", |_| Answer::text(200, ""));
    let config = json!({"id": "mine", "url": format!("{}/tools/inbox", acme.outside.url()), "token": "hunter22"});
    let params = with(message(ASK, json!({})), json!({"configuration": {"taskPushNotificationConfig": config}}));
    let task = alice.call("SendMessage", params).await["task"].take();
    acme.called("inbox", 1).await;
    alice.send("unrelated", json!({})).await;
    alice.send("Friday", json!({"taskId": task["id"]})).await;
    acme.called("inbox", 2).await;
    let pushed = acme.calls("inbox");
    assert_eq!(
        pushed.iter().map(|seen| state(&seen.body["task"])).collect::<Vec<_>>(),
        ["INPUT_REQUIRED", "COMPLETED"]
    );
    assert_eq!(
        (&pushed[1].body["task"]["id"], pushed[1].headers["x-a2a-notification-token"].as_str()),
        (&task["id"], "hunter22")
    );

    let path = format!("{}/tasks/{}/pushNotificationConfigs", alice.1, text(&task["id"]));
    assert_eq!(
        alice.0.get(&path).await.ok()["configs"],
        json!([{"id": "mine", "taskId": task["id"], "url": config["url"]}])
    );
    alice.0.delete(&format!("{path}/mine")).await.ok();
    assert_eq!(alice.0.get(&format!("{path}/mine")).await.status, 404);
    assert_eq!(acme.audit("action=webhook.delete").await.len(), 1);
}
