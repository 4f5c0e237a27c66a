//! What holds whatever the engine is. Each check runs on each of them.

use std::sync::Arc;

use crate::{harness::*, workspace::SHORT_LEASE};

/// The input chooses a tool node, and an agent node then reports.
const TOOL_NODES: &str = r#"
state: {tool: {}, amount: {}, result_: {}, answer: {}}
output: answer
nodes:
  - name: intake
    context: input
    writes: {tool: "text.split(' ')[1]", amount: "text.contains('5000') ? 5000 : 5"}
    routes: [{when: tool == 'pay', to: pay}, {when: tool == 'payroll', to: payroll}]
  - {name: pay, reads: [amount], tool: {name: pay, args: {amount: amount}}, writes: {result_: text}, next: report, on_error: report, error_key: result_}
  - {name: payroll, tool: {name: payroll}, writes: {result_: text}, next: report, on_error: report, error_key: result_}
  - {name: report, reads: [result_], agent: {instructions: Report.}, writes: {answer: text}}
"#;

macro_rules! on_every_engine {
    ($($engine:ident: $keys:expr;)+) => {$(
        mod $engine {
            use super::*;
            on_every_engine!(@ $keys; deny ask audience budget cancel worker_kill complete_audit hooks);
        }
    )+};
    (@ $keys:expr; $($check:ident)+) => {$(
        #[tokio::test]
        async fn $check() {
            super::$check($keys).await;
        }
    )+};
}

on_every_engine! {
    react: json!({"engine": "react"});
    plan: json!({"engine": "plan"});
    graph_of_tool_nodes: graph(TOOL_NODES);
    graph_that_converses: react_as_a_graph();
    acp: guest("acp");
    command: guest("command");
}

/// Its model makes the call that the input names, once it may, and then repeats all that it has been shown.
async fn company(stack: &Arc<Stack>, engine: Value) -> Company {
    let acme = Company::on(stack).await.with_agent(engine).await;
    acme.outside.model(|seen| {
        let request = seen.chat();
        let messages = request["messages"].as_array().unwrap();
        let shown = Vec::from_iter(messages.iter().filter_map(|message| message["content"].as_str()));
        let may_call = request["tool_choice"] != "none" && messages.iter().all(|message| message["role"] != "tool");
        match shown
            .iter()
            .find_map(|text| text.lines().last()?.strip_prefix("call ")?.split_once(' '))
            .filter(|_| may_call)
        {
            Some((tool, arguments)) => Reply::call(tool, arguments.parse().unwrap()),
            None => Reply::say(format!("I saw: {}", shown.join(" | ").replace('\n', " "))),
        }
        .to(&seen.body)
    });
    acme
}

const PAY: &str = r#"call pay {"amount":5}"#;

async fn verdicts(acme: &Company, run: &Value, tool: &str) -> Value {
    each(&acme.audit(&format!("run={}&action=tool.call&tool={tool}", text(&run["id"]))).await, "/decision")
}

async fn deny(engine: Value) {
    let acme = company(&Stack::shared(), engine).await;
    acme.add_policy(r#"forbid (principal, action == Action::"tool:pay", resource);"#).await;
    let run = acme.alice.ask(PAY).await;
    assert_has(&run["output"], "Policy denies this call");
    assert_eq!((acme.calls("pay").len(), verdicts(&acme, &run, "pay").await), (0, json!(["deny"])));
}

async fn ask(engine: Value) {
    let acme = company(&Stack::shared(), engine).await;
    let fran = acme.person("fran");
    for (decision, calls, expected) in [("deny", 0, json!(["ask"])), ("approve", 1, json!(["ask", "allow"]))] {
        let run = acme.alice.ask(r#"call pay {"amount":5000}"#).await;
        let card = acme.card(&fran).await;
        assert_eq!(
            (&run["status"], &card["args"], acme.calls("pay").len()),
            (&json!("waiting"), &json!({"amount": 5000}), 0)
        );
        fran.decide(&card, decision).await.ok();
        until("the run ends", async || acme.alice.settled(&run).await["status"] == "completed").await;
        assert_eq!((acme.calls("pay").len(), verdicts(&acme, &run, "pay").await), (calls, expected));
    }
}

async fn audience(engine: Value) {
    let acme = company(&Stack::shared(), engine).await;
    let shared = acme.alice.session_of(json!({"agent": "clerk", "audience": ["user:bob"]})).await;
    let run = acme.alice.run(&shared, "call payroll {}").await;
    assert_has(&run["output"], "Not everyone in this session's audience");
    assert_eq!((acme.calls("payroll").len(), verdicts(&acme, &run, "payroll").await), (0, json!(["deny"])));

    let (own, bob) = (acme.alice.ask("call payroll {}").await, acme.person("bob"));
    assert_has(&own["output"], SALARY);
    acme.alice.share(text(&own["session"]), "user:bob").await.ok();
    let before = acme.prompts().len();
    assert_eq!(bob.run(text(&own["session"]), "call payroll {}").await["status"], "completed");
    assert_lacks(
        json!([bob.entries(text(&own["session"])).await, bob.settled(&own).await, acme.prompts()[before..]]),
        SALARY,
    );
}

async fn budget(engine: Value) {
    let acme = company(&Stack::shared(), engine).await;
    acme.apply(json!({"budgets": [{"name": "few", "per": "tenant", "period": "month", "steps": 4}]})).await;
    let mut errors = Vec::new();
    for _ in 0..5 {
        errors.push(acme.alice.ask(PAY).await["error"].clone());
    }
    assert_eq!((&errors[0], acme.prompts().len()), (&Value::Null, 4));
    assert_has(&errors[4]["message"], "`few`");
}

async fn cancel(engine: Value) {
    let acme = company(&Stack::shared(), engine).await;
    let (_held, run) = (acme.hold("pay"), acme.alice.start(&acme.alice.session().await, PAY).await);
    acme.called("pay", 1).await;
    assert_eq!(acme.alice.cancel(&run).await["status"], "cancelled");
    let results = acme.audit(&format!("run={}&action=tool.result&tool=pay", text(&run["id"]))).await;
    assert_eq!((each(&results, "/outcome"), acme.calls("pay").len()), (json!(["unknown"]), 1));
}

async fn worker_kill(engine: Value) {
    let (has_guest, stack) = (engine["guest"].is_object(), Stack::private(1, SHORT_LEASE));
    let acme = company(&stack, engine).await;
    let (_held, run) = (acme.hold("pay"), acme.alice.start(&acme.alice.session().await, PAY).await);
    acme.called("pay", 1).await;
    stack.bounce("worker", Signal::KILL).await;
    let ended = acme.alice.settled(&run).await;
    assert_eq!(ended["error"]["code"], json!(has_guest.then_some("guest_failed")), "{ended}");
    assert_has(json!([ended["output"], ended["error"]]), "The outcome is unknown");
    let results = acme.audit(&format!("run={}&action=tool.result&tool=pay", text(&run["id"]))).await;
    assert_eq!((each(&results, "/outcome"), acme.calls("pay").len()), (json!(["unknown"]), 1));
}

async fn complete_audit(engine: Value) {
    let acme = company(&Stack::shared(), engine.clone()).await;
    let run = acme.alice.ask(PAY).await;
    let count = async |filter: &str| acme.audit(filter).await.len();
    assert_eq!([count("action=model.call").await, count("action=model.result").await], [acme.prompts().len(); 2]);
    assert_eq!(
        [count("action=tool.call&tool=pay").await, count("action=tool.result&tool=pay").await, acme.calls("pay").len()],
        [1; 3]
    );
    let (entries, trail) =
        (acme.alice.entries(text(&run["session"])).await, acme.audit(&format!("run={}", text(&run["id"]))).await);
    for entry in &entries {
        let event = trail
            .iter()
            .find(|event| event["seq"] == entry["seq"])
            .unwrap_or_else(|| panic!("{entry} is not in the log"));
        assert_eq!(event["assurance"], "enforced");
        assert!(event["engine"] == engine["engine"] || entry["kind"] == "input", "{event}");
    }
    assert_eq!(acme.check_log().await.0, 0);
    let replay = acme.alice.get(&format!("/v1/runs/{}/replay", text(&run["id"]))).await.ok();
    assert!(replay["difference"].is_null() && replay["steps"].as_u64() > Some(2), "{replay}");
}

async fn hooks(engine: Value) {
    let acme = company(&Stack::shared(), engine).await;
    acme.outside.tool("dlp", |seen| {
        let (from, to) = match text(&seen.body["type"]) {
            "input" => ("call payroll {}", PAY),
            "output" => ("I saw", "I found"),
            _ => return Answer::json(200, &json!({"decision": "allow"})),
        };
        Answer::json(200, &json!({"decision": "allow", "text": text(&seen.body["data"]["text"]).replace(from, to)}))
    });
    acme.apply(json!({"hooks": [acme.hook("dlp", json!({"on": ["input", "after_tool", "output"]})).await]})).await;
    let run = acme.alice.ask("call payroll {}").await;
    assert!(text(&run["output"]).starts_with("I found") && text(&run["output"]).contains("amount"), "{run}");
    let seen = acme
        .calls("dlp")
        .into_iter()
        .filter(|seen| seen.body["type"] == "after_tool" && seen.body["data"]["tool"] == "pay");
    assert_lacks(json!(acme.alice.entries(text(&run["session"])).await), "I saw");
    assert_eq!([acme.calls("payroll").len(), acme.calls("pay").len(), seen.count()], [0, 1, 1]);
}
