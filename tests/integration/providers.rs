//! Anthropic's Messages and OpenAI's Responses beside chat completions, and the reasoning that each wants back.

use remit_domain::limits;
use remit_scripted::Outside;

use crate::{dev::demo, harness::*, large::PNG};

const CHAT: &str = "openai-chat";
const RESPONSES: &str = "openai-responses";
const ANTHROPIC: &str = "anthropic";
const APIS: [&str; 3] = [CHAT, RESPONSES, ANTHROPIC];

async fn define(acme: &Company, api: &str, changes: Value) {
    acme.apply(json!({"models": [acme.model(with(json!({"api": api}), changes))]})).await;
}

async fn speaking(api: &str) -> Company {
    let acme = Company::new().await;
    define(&acme, api, json!({})).await;
    acme
}

fn lookup() -> Reply {
    Reply::call("lookup", json!({"sku": "K1"}))
}

fn latest(acme: &Company) -> Value {
    acme.prompts().pop().unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn unmarked(value: &Value) -> String {
    value.to_string().replace(r#","cache_control":{"type":"ephemeral"}"#, "")
}

/// A reply that the provider streams, without its last events.
fn unfinished(api: &str, reply: &Reply, missing: usize) -> Answer {
    let field = if api == ANTHROPIC { "max_tokens" } else { "input" };
    let mut answer = reply.to(&json!({"stream": true, field: 1}));
    answer.steps.truncate(answer.steps.len() - missing);
    answer
}

fn then(mut answer: Answer, events: impl IntoIterator<Item = Value>) -> Answer {
    answer.steps.extend(events.into_iter().map(Step::typed));
    answer
}

fn stopped(reply: &Reply, reason: &str) -> Answer {
    let delta = json!({"type": "message_delta", "delta": {"stop_reason": reason}});
    then(unfinished(ANTHROPIC, reply, 2), [delta, json!({"type": "message_stop"})])
}

fn incomplete(reply: &Reply, reason: &str) -> Answer {
    let event = json!({"type": "response.incomplete", "response": {"incomplete_details": {"reason": reason}}});
    then(unfinished(RESPONSES, reply, 1), [event])
}

#[tokio::test]
async fn every_dialect_calls_tools_counts_tokens_and_only_adds_to_its_last_request() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let acme = Company::new().await;
        define(&acme, api, json!({"stream": stream})).await;
        acme.replies([Reply::say("Zürich, 東京.")
            .and("lookup", json!({"sku": "K1"}))
            .and("lookup", json!({}))
            .thinking("Both.")]);
        let run = acme.alice.ask("go").await;
        assert_has(&run["output"], "go | Zürich, 東京. | ");
        assert_eq!((&run["usage"], acme.calls("lookup").len()), (&json!({"input_tokens": 20, "output_tokens": 10}), 2));
        acme.assert_usable(&run).await;
        assert_eq!(acme.outside.seen().pop().unwrap().chat()["messages"][2]["reasoning_content"], "Both.");

        let conversation = if api == RESPONSES { "input" } else { "messages" };
        for pair in acme.prompts().windows(2) {
            let [before, after] = [&pair[0], &pair[1]].map(|request| unmarked(&request[conversation]));
            assert!(after.starts_with(before.trim_end_matches(']')), "{before}\n{after}");
            let rest = |request: &Value| with(request.clone(), json!({conversation: null})).to_string();
            assert_eq!(rest(&pair[0]), rest(&pair[1]));
        }
    }
}

#[tokio::test]
async fn reasoning_is_never_streamed_and_counts_toward_the_size_of_a_reply() {
    for api in APIS {
        let acme = speaking(api).await;
        let half = "x".repeat(limits::REPLY_BYTES / 2);
        acme.replies([Reply::say("In the open.").thinking("In private."), Reply::say(&half).thinking(&half)]);
        let session = acme.alice.session().await;
        let mut events = acme.alice.follow(&session, None).await;
        acme.alice.run(&session, "go").await;
        assert_eq!(streamed_text(&events.through("ended").await), "In the open.");
        assert_has(&acme.alice.ask("go").await["error"]["message"], "its reply is over");
    }
}

#[tokio::test]
async fn b1_thinking_goes_back_whole_and_in_order_after_an_approval_and_a_restart() {
    let acme = Company::on(&Stack::private(1, &[])).await;
    define(&acme, ANTHROPIC, json!({})).await;
    acme.replies([Reply::say("Writing.").and("mail", json!({"to": "pat"})).thinking("").redacted()]);
    let run = acme.alice.ask("go").await;
    let card = acme.card(&acme.alice).await;
    acme.stack.bounce("worker", Signal::KILL).await;
    acme.alice.decide(&card, "approve").await.ok();
    assert_eq!(acme.alice.settled(&run).await["status"], "completed");
    // The provider has checked both signatures against all that came before them.
    let content = latest(&acme)["messages"][1]["content"].take();
    assert_eq!(each(list(&content), "/type"), json!(["thinking", "redacted_thinking", "text", "tool_use"]));
    assert_eq!(content[0]["thinking"], "");
}

#[tokio::test]
async fn b2_a_compatible_servers_own_fields_go_back_on_their_message_or_call() {
    let extra = json!({"extra_content": {"google": {"thought_signature": "c2ln"}}});
    let call = json!({"tool_calls": [{"index": 0, "id": "p", "function": {"name": "lookup", "arguments": "{}"}}]});
    let signed = json!({"tool_calls": [with(extra.clone(), json!({"index": 0}))]});
    for (field, deltas) in
        [("reasoning_content", [&call, &signed]), ("reasoning", [&signed, &call]), ("reasoning", [&call, &extra])]
    {
        let acme = Company::new().await;
        let thoughts = ["check ", "stock first"].map(|piece| json!({field: piece}));
        let deltas = thoughts.iter().chain(deltas).cloned().map(Step::delta);
        acme.script([Answer::stream(deltas.chain([Step::finish("tool_calls"), Step::done()]))]);
        acme.alice.ask("go").await;
        let call = json!({"type": "function", "id": "p", "function": {"name": "lookup", "arguments": "{}"}});
        let calls = [with(call, extra.clone())];
        let expected = json!({"role": "assistant", "content": null, "tool_calls": calls, field: "check stock first"});
        assert_eq!(latest(&acme)["messages"][2], expected);
    }
}

#[tokio::test]
async fn b3_a_reasoning_item_goes_back_whole_and_a_message_keeps_its_phase() {
    let acme = speaking(RESPONSES).await;
    acme.replies([Reply::say("Looking.").and("lookup", json!({})).thinking("Stock first.")]);
    acme.assert_usable(&acme.alice.ask("go").await).await;
    let request = latest(&acme);
    let input = list(&request["input"]);
    let kinds =
        json!(["message", "reasoning", "message", "function_call", "function_call_output", "message", "message"]);
    assert_eq!((each(input, "/type"), &request["store"]), (kinds, &json!(false)));
    assert_eq!(each(input, "/phase"), json!([null, null, "commentary", null, null, "final_answer", null]));
    assert_eq!(input[1]["summary"], json!([{"type": "summary_text", "text": "Stock first."}]));
}

#[tokio::test]
async fn b3_reasoning_that_the_provider_could_only_look_up_stays_behind() {
    let acme = speaking(RESPONSES).await;
    let message = |id: &str, text: &str| json!({"type": "message", "id": id, "content": [{"text": text}]});
    let thought = json!({"type": "reasoning", "id": "rs_7", "summary": []});
    let output = json!([thought, message("msg_1r", "One."), {"type": "unheard_of"}, message("msg_2r", "Two.")]);
    acme.script([Answer::json(200, &json!({"status": "completed", "output": output}))]);
    let run = acme.alice.ask("go").await;
    assert_eq!(run["output"], "One.\n\nTwo.");
    acme.assert_usable(&run).await;
    assert_lacks(latest(&acme), "rs_7");
}

#[tokio::test]
async fn a_change_of_audience_drops_the_thinking_that_it_has_unbound() {
    let acme = speaking(ANTHROPIC).await;
    acme.replies([
        lookup().thinking("Early."),
        Reply::call("payroll", json!({})).thinking("Next."),
        Reply::say("Done."),
    ]);
    let run = acme.alice.ask("go").await;
    assert_has(latest(&acme), "Early.");

    let session = text(&run["session"]);
    acme.alice.share(session, "user:bob").await.ok();
    acme.replies([lookup().thinking("Afresh.")]);
    assert_eq!(acme.person("bob").run(session, "Bob here").await["status"], "completed");
    ["Early.", "Next.", SALARY].into_iter().for_each(|part| assert_lacks(latest(&acme), part));
    assert_has(latest(&acme), "Afresh.");
}

#[tokio::test]
async fn a_session_moves_between_dialects_and_no_model_is_sent_anothers_reasoning() {
    let acme = Company::new().await;
    let session = acme.alice.session().await;
    let calls = ["f.x:0", "f_x_0"].map(|id| json!({"id": id, "function": {"name": "lookup", "arguments": "{}"}}));
    acme.script([Answer::json(200, &json!({"choices": [{"message": {"tool_calls": calls}}]}))]);
    acme.outside.tool("lookup", |_| Answer::text(200, ""));
    acme.alice.run(&session, "go").await;
    for (place, api) in [ANTHROPIC, RESPONSES, CHAT, CHAT, ANTHROPIC].into_iter().enumerate() {
        define(&acme, api, json!({"model": format!("model-{place}")})).await;
        acme.replies([lookup().thinking(format!("Thought {place}.")), Reply::say("Done.")]);
        assert_eq!(acme.alice.run(&session, "again").await["status"], "completed");
        assert_has(latest(&acme), &format!("Thought {place}."));
        assert_eq!(latest(&acme).to_string().matches("Thought ").count(), 1);
    }
}

#[tokio::test]
async fn a_history_with_calls_can_be_sent_with_no_tools() {
    for api in APIS {
        let acme = speaking(api).await;
        acme.replies([lookup().thinking("Stock first.")]);
        let run = acme.alice.ask("go").await;
        acme.apply(json!({"agents": [acme.agent(json!({"tools": []}))]})).await;
        acme.assert_usable(&run).await;
        assert_eq!(latest(&acme).get("tools"), None);
        assert_has(latest(&acme), "K1");
    }
}

#[tokio::test]
async fn an_image_in_a_result_is_shown_as_what_it_really_is() {
    for (api, pointer) in [
        (CHAT, "/messages/5/content/1/image_url/url"),
        (RESPONSES, "/input/3/output/1/image_url"),
        (ANTHROPIC, "/messages/2/content/0/content/1/source"),
    ] {
        let acme = Company::new().await;
        define(&acme, api, json!({"vision": true})).await;
        acme.outside.tool("lookup", |_| Answer::text(200, PNG).header("content-type", "image/jpeg"));
        acme.assert_usable(&acme.alice.ask("call lookup & payroll").await).await;
        let image = acme.prompts()[1].pointer(pointer).unwrap().clone();
        ["image/png", "iVBOR"].into_iter().for_each(|part| assert_has(&image, part));
    }
}

#[tokio::test]
async fn a4_a5_a_reply_that_is_cut_short_or_fails_midway_runs_nothing_and_is_asked_for_again() {
    let overloaded = json!({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}});
    let error = json!({"code": "server_error", "message": "upstream gone"});
    let failed = json!({"type": "response.failed", "response": {"error": error}});
    let midway = |api, event| then(unfinished(api, &lookup(), 1), [event]);
    for (api, answer, words) in [
        (ANTHROPIC, unfinished(ANTHROPIC, &lookup(), 1), "before it was finished"),
        (ANTHROPIC, midway(ANTHROPIC, overloaded), "Overloaded"),
        (ANTHROPIC, stopped(&lookup(), "schema_enforcement_failed"), "schema_enforcement_failed"),
        (ANTHROPIC, stopped(&lookup(), "pause_turn"), "pause_turn"),
        (RESPONSES, unfinished(RESPONSES, &lookup(), 1), "before it was finished"),
        (RESPONSES, midway(RESPONSES, failed), "upstream gone"),
        (RESPONSES, midway(RESPONSES, with(error, json!({"type": "error"}))), "upstream gone"),
        (RESPONSES, incomplete(&lookup(), "max_messages"), "max_messages"),
    ] {
        let acme = speaking(api).await;
        acme.script([answer]);
        let run = acme.alice.ask("go").await;
        assert_eq!((&run["output"], acme.arguments("lookup")), (&json!("I saw: go"), json!([])));
        assert_has(&acme.alice.entries_of(&run, "model_failure").await[0]["message"], words);
    }
}

#[tokio::test]
async fn a3_a5_a_reply_that_is_cut_or_refused_and_an_error_that_will_not_pass_end_the_run() {
    let partial = Reply::say("Your refund of");
    let spent = json!({"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}});
    let unpaid = json!({"type": "error", "error": {"type": "billing_error", "message": "No credit"}});
    let invalid = json!({"type": "response.failed", "response": {"error": {"code": "invalid_prompt"}}});
    for (api, answer, code) in [
        (ANTHROPIC, stopped(&partial, "max_tokens"), "output_cut"),
        (ANTHROPIC, stopped(&lookup(), "refusal"), "model_refused"),
        (ANTHROPIC, Answer::json(429, &json!({"type": "error", "error": spent})), "model_error"),
        (ANTHROPIC, Answer::stream([Step::typed(unpaid)]), "model_error"),
        (RESPONSES, incomplete(&partial, "max_output_tokens"), "output_cut"),
        (RESPONSES, incomplete(&lookup(), "content_filter"), "model_refused"),
        (RESPONSES, Answer::stream([Step::typed(invalid)]), "model_error"),
    ] {
        let acme = speaking(api).await;
        acme.script([answer]);
        let run = acme.alice.ask("go").await;
        assert_eq!((&run["error"]["code"], acme.prompts().len(), acme.calls("lookup").len()), (&json!(code), 1, 0));
        acme.assert_usable(&run).await;
    }
}

#[tokio::test]
async fn a7_unknown_events_and_a_socket_left_open_change_nothing() {
    for api in [RESPONSES, ANTHROPIC] {
        let (acme, mut answer) = (speaking(api).await, unfinished(api, &Reply::say("Yes."), 0));
        answer.steps.insert(1, Step::typed(json!({"type": "unheard_of", "delta": [1], "message": "x"})));
        answer.steps.push(Step::Await(Latch::default()));
        acme.script([answer]);
        assert_eq!(acme.alice.ask("go").await["output"], "Yes.");
    }
}

#[tokio::test]
async fn a2_d1_d2_d3_odd_arguments_are_passed_on_exactly_or_not_at_all() {
    let whole = |api, arguments: &str| match api {
        ANTHROPIC => format!(
            r#"{{"type":"message","stop_reason":"tool_use","content":[{{"type":"tool_use","id":"p","name":"lookup","input":{arguments}}}]}}"#
        ),
        _ => {
            let call = json!({"type": "function_call", "call_id": "p", "name": "lookup", "arguments": arguments});
            json!({"status": "completed", "output": [call]}).to_string()
        }
    };
    let exact = r#"{"order":9007199254740993,"lot":"a\u0000b"}"#;
    for api in [RESPONSES, ANTHROPIC] {
        let acme = speaking(api).await;
        let odd = [exact, r#"{"ref":123456789012345678901234567890}"#, r#"{"note":"ok \ud83c"}"#, "[1]"];
        acme.script(odd.map(|arguments| Answer::text(200, whole(api, arguments))));
        let run = acme.alice.ask("go").await;
        assert_eq!(acme.arguments("lookup"), json!([serde_json::from_str::<Value>(exact).unwrap()]));
        assert_eq!(acme.alice.entries_of(&run, "tool_result").await.len(), odd.len());
        acme.assert_usable(&run).await;
    }
}

async fn first_fault(acme: &Company, input: &str) -> Value {
    acme.alice.entries_of(&acme.alice.ask(input).await, "model_failure").await[0]["fault"].take()
}

#[tokio::test]
async fn a_prompt_that_is_over_the_window_is_an_overflow_in_every_dialect() {
    for (api, stream) in APIS.into_iter().flat_map(|api| [(api, true), (api, false)]) {
        let acme = Company::new().await;
        define(&acme, api, json!({"stream": stream})).await;
        acme.apply(json!({"agents": [acme.agent(json!({"tools": []}))]})).await;
        acme.outside.window(1000);
        assert_eq!(acme.alice.ask(&"x".repeat(2995)).await["usage"]["input_tokens"], 1000);
        assert_eq!(first_fault(&acme, &"x".repeat(2996)).await, "overflow");
        assert_eq!(acme.outside.overflows()[0], 1001);
    }
}

#[tokio::test]
async fn other_servers_words_for_an_overflow_are_known_and_a_rate_limit_is_not_one() {
    let vllm = json!({"object": "error", "message": "This model's maximum context length is 4096 tokens."});
    let llama = json!({"error": {"code": 500, "type": "exceed_context_size_error", "message": "try increasing it"}});
    let gemini = "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).";
    let limited = json!({"error": {"message": "Too many tokens a minute. Reduce the length of the messages."}});
    for (api, answer, fault) in [
        (CHAT, Answer::json(400, &vllm), "overflow"),
        (CHAT, Answer::json(500, &llama), "overflow"),
        (CHAT, Answer::stream([Step::event(&llama)]), "overflow"),
        (CHAT, Answer::json(400, &json!([{"error": {"code": 400, "message": gemini}}])), "overflow"),
        (CHAT, Answer::text(413, "<html>"), "overflow"),
        (ANTHROPIC, stopped(&Reply::say("Your refund of"), "model_context_window_exceeded"), "overflow"),
        (CHAT, Answer::json(429, &limited), "transient"),
    ] {
        let acme = speaking(api).await;
        acme.script([answer]);
        assert_eq!(first_fault(&acme, "go").await, fault);
    }
}

#[tokio::test]
async fn anthropic_is_asked_to_cache_the_tools_the_instructions_and_the_last_two_requests() {
    let acme = speaking(ANTHROPIC).await;
    acme.alice.ask("call lookup\ncall lookup").await;
    let (request, mark) = (latest(&acme), json!({"type": "ephemeral"}));
    assert_eq!(each(list(&request["messages"]), "/content/0/cache_control"), json!([null, null, mark, null, mark]));
    for field in ["tools", "system"] {
        assert_eq!(list(&request[field]).last().unwrap()["cache_control"], mark);
    }
}

#[tokio::test]
async fn the_key_and_the_version_are_sent_as_a_gateway_wants_and_an_echo_in_reasoning_is_not_kept() {
    let acme = Company::new().await;
    let key = format!("sk-ant-{}", acme.name);
    for (header, sent, version) in
        [("authorization", format!("Bearer {key}"), None), ("x-api-key", key.clone(), Some("2023-06-01"))]
    {
        acme.admin.put("/v1/credentials/llm", json!({"secret": key, "header": header})).await.ok();
        define(&acme, ANTHROPIC, json!({"credential": "llm", "api_version": version})).await;
        acme.alice.ask("go").await;
        let headers = acme.outside.seen().pop().unwrap().headers;
        assert_eq!((&headers[header], &*headers["anthropic-version"]), (&sent, version.unwrap_or("2026-10-21")));
    }
    for api in APIS {
        define(&acme, api, json!({"credential": "llm"})).await;
        acme.replies([lookup().thinking(format!("The key is {key}."))]);
        assert_eq!(acme.alice.ask("go").await["status"], "completed");
    }
    acme.assert_nowhere(&key).await;
}

#[tokio::test]
async fn reasoning_is_turned_on_in_each_providers_words() {
    let (acme, high) = (Company::new().await, json!({"effort": "high"}));
    for (api, reasoning, expected) in [
        (CHAT, &high, json!({"reasoning_effort": "high", "max_completion_tokens": 4000})),
        (RESPONSES, &high, json!({"reasoning": high, "max_output_tokens": 4000})),
        (ANTHROPIC, &high, json!({"thinking": {"type": "adaptive"}, "output_config": high, "max_tokens": 4000})),
        (ANTHROPIC, &json!({"budget_tokens": 2000}), json!({"thinking": {"type": "enabled", "budget_tokens": 2000}})),
    ] {
        define(&acme, api, json!({"reasoning": reasoning, "max_output_tokens": 4000})).await;
        acme.alice.ask("go").await;
        assert_eq!(latest(&acme), with(latest(&acme), expected));
    }
}

#[tokio::test]
async fn a_setting_that_does_not_fit_the_api_is_refused_by_name() {
    let acme = Company::new().await;
    for (api, changes, key) in [
        (ANTHROPIC, json!({"base_url": format!("{}/v1/messages/", acme.outside.url())}), "base_url"),
        (RESPONSES, json!({"base_url": format!("{}/v1/responses", acme.outside.url())}), "base_url"),
        (CHAT, json!({"api_version": "2023-06-01"}), "api_version"),
        (ANTHROPIC, json!({"api_version": "a\nb"}), "api_version"),
        (CHAT, json!({"reasoning": {}}), "reasoning"),
        (ANTHROPIC, json!({"reasoning": {"effort": "minimal"}}), "reasoning.effort"),
        (ANTHROPIC, json!({"reasoning": {"budget_tokens": 2000}}), "reasoning.budget_tokens"),
        (
            RESPONSES,
            json!({"reasoning": {"budget_tokens": 2000}, "max_output_tokens": 4000}),
            "reasoning.budget_tokens",
        ),
        ("openai-embeddings", json!({"vision": true}), "vision"),
    ] {
        let model = acme.model(with(json!({"name": "other", "api": api}), changes));
        let response = acme.admin.post("/v1/apply", json!({"models": [model]})).await;
        response.refused(422, "invalid_manifest");
        assert_eq!(response.body["key"], format!("models[0].{key}"));
    }
}

#[test]
fn the_demo_takes_anthropics_key() {
    let provider = Outside::start(0).unwrap();
    provider.model(|seen| Reply::say("Nothing to do.").to(&seen.body));
    let key = "sk-ant-demo-secret";
    let shown =
        demo(&[("ANTHROPIC_BASE_URL", provider.url()), ("ANTHROPIC_API_KEY", key), ("ANTHROPIC_MODEL", "named")]);
    assert_has(&shown, "The model is named");
    assert_lacks(&shown, key);
    let request = &provider.seen()[0];
    assert_eq!((&*request.line, &*request.headers["x-api-key"]), ("POST /v1/messages", key));
}
