//! Graphs by themselves, with a stand-in for the host that answers their calls in any order.

use std::sync::Arc;

use rand::{RngExt, SeedableRng, rngs::StdRng};
use remit_domain::{
    CallId, CallRequest, Caller, Content, Derived, Effect, Entry, Event, GraphSpec, Label, Note, Outcome, Provenance,
    Retry, Timestamp, Verdict, limits,
};
use serde_json::{Value, json};

use super::{Graph, Machine};
use crate::Engine;

fn compile(graph: impl ToString) -> Result<Graph, String> {
    let spec: GraphSpec =
        serde_saphyr::from_str_with_options(&graph.to_string(), serde_saphyr::options! { strict_booleans: true })
            .unwrap();
    Graph::compile(&spec).map_err(|flaw| flaw.to_string())
}

fn labelled(source: &str, untrusted: bool) -> Provenance {
    Provenance { label: Label::parse(&[source], untrusted).unwrap(), origins: Default::default() }
}

#[derive(Debug, Default, PartialEq)]
struct Ran {
    /// The output, or the error.
    said: String,
    label: Option<Label>,
    steps: Vec<String>,
    calls: Vec<(String, String, Label)>,
}

/// A tool answers with its arguments. `fail` fails, `hr` is that scope's, and `web` is untrusted.
fn run(graph: impl ToString, seed: u64) -> Ran {
    let mut machine = Machine::new(Arc::new(compile(graph).unwrap()), labelled("scope:org", false));
    let (mut random, mut ran, mut open, mut seq) = (StdRng::seed_from_u64(seed), Ran::default(), Vec::new(), 0);
    let mut add = |machine: &mut Machine, event, provenance, content| {
        seq += 1;
        let run = "run_019b5443a1c07d6e8f2b3c4d5e6f7a8b".parse().unwrap();
        machine.apply(&Entry { seq, run, at: Timestamp::from_micros(0), provenance, event, content: Some(content) });
        seq
    };
    loop {
        match machine.propose().into_iter().find(|effect| !matches!(effect, Effect::Tool(_))) {
            Some(Effect::Step(Derived { value, provenance })) => {
                ran.steps.extend((!value.is_empty()).then(|| value.replace('\n', " ")));
                add(&mut machine, Event::Note(Note::Step), provenance, Content::text(value));
            }
            Some(Effect::Call(call)) if open.is_empty() || random.random() => {
                let CallRequest { id, arguments, .. } = &call.value;
                ran.calls.push((id.to_string(), arguments.to_string(), call.provenance.label.clone()));
                let asked_in = add(
                    &mut machine,
                    Event::Note(Note::Call(Caller::Node)),
                    call.provenance.clone(),
                    Content::text(""),
                );
                open.push((CallId { asked_in, index: 0 }, call));
            }
            Some(Effect::Say(Derived { value, provenance })) => {
                return Ran { said: value.to_string(), label: Some(provenance.label.clone()), ..ran };
            }
            Some(Effect::Fail(_, message)) => return Ran { said: message.to_string(), ..ran },
            _ => {
                let (call, Derived { value, mut provenance }) = open.swap_remove(random.random_range(..open.len()));
                let verdict = Verdict::Allow {
                    retry: if &*value.name == "pay" { Retry::Never } else { Retry::Safe },
                    attempt: 1,
                };
                let allowed = Event::ToolCall { call, tool: None, verdict, rules: Vec::new(), shadow: None };
                add(&mut machine, allowed, provenance.clone(), Content::text(""));
                Arc::make_mut(&mut provenance).absorb(&labelled(
                    if &*value.name == "hr" { "scope:hr" } else { "scope:org" },
                    &*value.name == "web",
                ));
                let outcome = if matches!(&*value.name, "fail" | "pay") { Outcome::Error } else { Outcome::Ok };
                let result = Event::ToolResult { call, tool: None, outcome, by: None, saves: false, outlay: None };
                add(&mut machine, result, provenance, Content::text(value.arguments));
            }
        }
    }
}

fn value_of(expression: &str) -> String {
    let state = json!({"n": {"type": "number", "default": 3}, "m": {"default": {"b": 1, "a": 2, "c": 3}}});
    run(json!({"state": state, "nodes": [{"name": "a"}], "output": expression}), 0).said
}

/// Any node may lead to any later ones. Each appends what it has seen, so any change of order would show.
fn random_graph(random: &mut StdRng, depth: usize) -> Value {
    let count = random.random_range(3..8);
    let node = |place: usize| {
        let name = format!("n{place}");
        let later =
            Vec::from_iter((place + 1..count).filter(|_| random.random_bool(0.4)).map(|next| format!("n{next}")));
        let mut node = json!({"name": name, "reads": ["log", "total"], "next": later, "on_error": later,
            "writes": {"log": ["result"], "total": "size(log)", "last": {"by": format!("'{name}'")}}});
        let tool = ["echo", "hr", "web", "fail"][random.random_range(..4usize)];
        match depth > 0 && random.random_bool(0.25) {
            true => node["graph"] = random_graph(random, depth - 1),
            false => node["tool"] = json!({"name": tool, "args": {"by": format!("'{name}'"), "seen": "total"}}),
        }
        if random.random_bool(0.4) {
            node["each"] = json!("[1, 2, 3]");
            node["writes"]["log"] = json!([["item", "result"]]);
        }
        node
    };
    let mut nodes = Vec::from_iter((0..count).map(node));
    let led_to = json!(Vec::from_iter(nodes.iter().map(|node| &node["next"]))).to_string();
    let start = Vec::from_iter(
        nodes.iter().map(|node| node["name"].clone()).filter(|name| !led_to.contains(&name.to_string())),
    );
    nodes.insert(0, json!({"name": "first", "next": start, "writes": {"log": "'first'", "total": 1}}));
    let state = json!({"log": {"reducer": "append"}, "total": {"reducer": "sum"}, "last": {"reducer": "merge"}});
    json!({"state": state, "nodes": nodes, "output": if depth == 0 { json!("total") } else { json!(["log", "total", "last"]) }})
}

#[test]
fn the_order_in_which_parallel_nodes_finish_changes_neither_the_state_nor_its_labels() {
    let mut shuffled = 0;
    for seed in 0..40 {
        let graph = random_graph(&mut StdRng::seed_from_u64(seed), 1);
        let mut runs = Vec::from_iter((0..5).map(|order| run(&graph, order)));
        shuffled += usize::from(runs.iter().any(|other| other.calls != runs[0].calls));
        runs.iter_mut().for_each(|ran| ran.calls.sort_by(|one, other| one.0.cmp(&other.0)));
        assert!(runs[0].label.is_some(), "seed {seed}: {}", runs[0].said);
        for other in &runs[1..] {
            assert_eq!(
                (&other.said, &other.label, &other.calls),
                (&runs[0].said, &runs[0].label, &runs[0].calls),
                "seed {seed}"
            );
        }
    }
    assert!(shuffled > 3, "only {shuffled} graphs made their calls in another order");
}

#[test]
fn a_super_step_reads_frozen_state_and_a_join_waits_for_its_longest_branch() {
    let ran = run(
        "{state: {n: {default: 1}, seen: {reducer: append}}, start: [a, b], output: [n, seen], nodes: [
            {name: a, reads: [n], writes: {n: n + 1, seen: n}, next: join},
            {name: b, reads: [n], writes: {seen: n}, next: c},
            {name: c, reads: [n], writes: {seen: n}, next: join},
            {name: join, reads: [n], writes: {n: n * 10}}]}",
        0,
    );
    assert_eq!((&*ran.said, ran.steps), ("[20,[1,1,2]]", ["a b", "c", "join"].map(String::from).into()));
}

#[test]
fn the_head_of_a_cycle_waits_for_each_branch_and_a_join_for_an_inner_cycle() {
    let steps = |nodes| run(format!("{{output: 1, nodes: [{nodes}]}}"), 0).steps.join(", ");
    let forked = "{name: head, next: [a, b], max_visits: 2, on_limit: end}, {name: a, next: head}, {name: b, next: c}, {name: c, next: head}";
    assert_eq!(steps(forked), "head, a b, c, head, a b, c");
    let nested = "{name: head, next: [a, join], max_visits: 1, on_limit: end}, {name: a, next: b, max_visits: 2, on_limit: join},
        {name: b, next: a}, {name: join, next: head}";
    assert_eq!(steps(nested), "head, a, b, a, b, join");
}

#[test]
fn a_sub_graph_keeps_the_label_of_a_null_and_of_the_list_that_it_runs_for() {
    for (write, keys) in [("null", ""), ("[1]", "each: k,")] {
        let inner = "{state: {k: {}}, output: 1, nodes: [{name: c, reads: [k], tool: {name: echo}}]}";
        let inner = if keys.is_empty() { inner } else { "{output: 1, nodes: [{name: c, tool: {name: echo}}]}" };
        let nodes = format!(
            "{{name: a, tool: {{name: hr}}, writes: {{k: {write}}}, next: b}}, {{name: b, reads: [k], {keys} graph: {inner}}}"
        );
        let ran = run(format!("{{state: {{k: {{}}}}, output: 1, nodes: [{nodes}]}}"), 0);
        assert_eq!(ran.calls[1].2.source_names(), ["scope:hr", "scope:org"], "{write}");
    }
}

#[test]
fn a_cycle_ends_at_its_bound() {
    let graph = |more| {
        format!(
            "{{state: {{n: {{reducer: sum}}}}, output: n, nodes: [{{name: a, writes: {{n: 1}}, next: a, max_visits: 3, {more}}}]}}"
        )
    };
    assert_eq!(run(graph("on_limit: end"), 0).said, "3");
    assert_eq!(run(graph(""), 0).said, "The node `a` failed: it has run 3 times, which is its `max_visits`");
}

#[test]
fn labels_follow_keys_and_a_route_passes_on_its_sources_and_no_distrust() {
    let ran = run(
        "{state: {page: {}, pay: {}}, start: [web, hr], output: page, nodes: [
            {name: web, tool: {name: web}, writes: {page: result}, next: [clean, tainted]},
            {name: hr, tool: {name: hr}, writes: {pay: result}, next: choose},
            {name: clean, tool: {name: echo}, reads: [], next: choose},
            {name: tainted, tool: {name: echo}, reads: [page]},
            {name: choose, reads: [page, pay], routes: [{when: page == pay, to: chosen}]},
            {name: chosen, tool: {name: echo}}]}",
        0,
    );
    let label = |node| {
        ran.calls
            .iter()
            .find(|call| call.0 == node)
            .map(|call| (call.2.source_names().join(" "), call.2.is_untrusted()))
            .unwrap()
    };
    assert_eq!(label("clean"), ("scope:org".into(), false));
    assert_eq!(label("tainted"), ("scope:org".into(), true));
    assert_eq!(label("chosen"), ("scope:hr scope:org".into(), false));
}

#[test]
fn only_a_safe_call_is_tried_again_and_an_error_takes_its_edge() {
    let graph = |tool, more| {
        format!(
            "{{state: {{why: {{default: ''}}}}, output: why, nodes: [{{name: a, tool: {{name: {tool}, args: {{n: 1}}}}, retry: 2, {more}}}]}}"
        )
    };
    let ran = run(graph("fail", "on_error: end, error_key: why"), 0);
    assert_eq!((&*ran.said, ran.calls.len()), (r#"{"n":1}"#, 3));
    let ran = run(graph("pay", ""), 0);
    assert_eq!((&*ran.said, ran.calls.len()), (r#"The node `a` failed: {"n":1}"#, 1));
}

#[test]
fn a_write_must_fit_its_key() {
    let said = |key, write| {
        run(format!("{{state: {{k: {key}}}, output: k, nodes: [{{name: a, writes: {{k: {write}}}}}]}}"), 0).said
    };
    assert_eq!(
        said("{type: string}", "1"),
        "The node `a` failed: `k` does not fit its schema: the value is not of type \"string\""
    );
    assert_eq!(said("{reducer: sum}", "[1]"), "The node `a` failed: `k` takes a number");
    assert!(said("{reducer: append, items: {type: string}}", "1").starts_with("The node `a` failed: `k` does not fit"));
    assert_eq!(said("{reducer: merge, propertyNames: {maxLength: 1}, default: {b: 2}}", "{a: 1}"), r#"{"a":1,"b":2}"#);
    assert_eq!(said("{reducer: max, default: 2}", "1"), "2");
    assert_eq!(said("{reducer: min, default: 2}", "1.5"), "1.5");
}

#[test]
fn expressions_are_typed_by_their_schema_and_give_the_same_each_time() {
    for (expression, value) in [
        ("n * 0.5", "1.5"),
        ("n * 2.0", "6"),
        ("m.map(key, key)", r#"["a","b","c"]"#),
        ("m", r#"{"a":2,"b":1,"c":3}"#),
        ("sum([n, 1.0]) / 8.0", "0.5"),
        ("[1, 2, 3].filter(it, it > 1).exists(it, it == 3) && has(m.a) && !has(m.z)", "true"),
        ("' A,b '.trim().lowerAscii().split(',')[0].matches('^a$') ? math.least(2, 1) : 0", "1"),
        ("m.z", "The graph's output cannot be worked out: there is no field `z`; has() asks whether there is"),
        ("1.0 / 0.0", "The graph's output cannot be worked out: inf is no number in JSON"),
    ] {
        assert_eq!(value_of(expression), value, "{expression}");
    }
}

#[test]
fn a_run_stops_at_each_of_its_limits() {
    let hundred = json!(vec![0; 100]);
    let loops = format!("{hundred}.map(a, {hundred}.map(b, {hundred}.map(c, {hundred}.map(d, 1))))");
    assert!(value_of(&loops).contains(&limits::GRAPH_WORK.to_string()));
    let forever = |write: &str| {
        let node = json!({"name": "a", "reads": ["k"], "writes": {"k": write}, "next": "a", "max_visits": 1_000_000});
        run(json!({"state": {"k": {"default": "x"}}, "output": "k", "nodes": [node]}), 0).said
    };
    assert!(forever("k").contains(&format!("{} runs of nodes", limits::GRAPH_TASKS)));
    assert!(forever("k + k").contains(&limits::STATE_BYTES.to_string()));
    assert!(forever("[k]").contains("levels"));
}

#[test]
fn a_wrong_graph_is_refused_with_its_node() {
    let tool = "tool: {name: t}";
    for (nodes, refusal) in [
        (
            "{name: a, next: b}, {name: b, next: a}",
            "/nodes/0/name: in the node `a`, the cycle through `a`, `b` need never end",
        ),
        ("{name: a, max_visits: 1, on_limit: b}, {name: b, next: a}", "need never end"),
        ("{name: a}, {name: b}", "/nodes/1/name: in the node `b`, no edge leads here"),
        (
            "{name: a, reads: [k], next: b}, {name: b, writes: {k: 1}}",
            "/nodes/0/reads/0: in the node `a`, nothing before it writes `k`",
        ),
        ("{name: a, reads: [k], writes: {k: k + 1}, next: a, max_visits: 2}", "nothing before it writes `k`"),
        ("{name: a, each: '[1]', context: input}", "cannot fan out"),
        ("{name: a, reads: [all]}", "nothing before it writes `all`"),
        (
            "{name: a, next: [b, c]}, {name: b, writes: {k: 1}}, {name: c, next: d}, {name: d, writes: {k: 2}}",
            "in the node `d`, `b` can run at the same time",
        ),
        ("{name: a, each: '[1]', writes: {k: item}}", "/nodes/0/writes/k: in the node `a`, each item would write `k`"),
        ("{name: a, writes: {k: 1}, next: b}, {name: b, writes: {all: k}}", "`k` is not known here"),
        ("{name: a, writes: {k: result}}", "`result` is not known here"),
        (
            &format!("{{name: a, {tool}, routes: [{{when: result.ok, to: end}}]}}"),
            "/nodes/0/routes/0/when: in the node `a`, `result` is not known",
        ),
        ("{name: a, writes: {k: '1 +'}}", "cannot be read at character"),
        ("{name: a, writes: {k: \"'a'.replace('a', 'b')\"}}", "no function `replace`"),
        ("{name: a, writes: {k: \"'a'.matches('a' + 'b')\"}}", "must be written out"),
        ("{name: alpha, next: alhpa}", "no node `alhpa`; did you mean `alpha`?"),
        ("{name: a}, {name: a}", "an earlier node has this name"),
        (&format!("{{name: a, {tool}, script: x}}"), "at most one of"),
        ("{name: a, tool: {asked_for: true}}", "straight after"),
        ("{name: a, next: [b, c]}, {name: b, agent: {converse: true}}, {name: c}", "a conversation runs by itself"),
        (
            "{name: a, graph: {nodes: [{name: b}, {name: c}], output: 1}}",
            "/nodes/0/graph/nodes/1/name: in the node `a`, in the node `c`",
        ),
        (&format!("{{name: a, {tool}, retry: {}}}", limits::NODE_RETRIES + 1), "/retry"),
        (&format!("{{name: a, writes: {{k: '{}'}}}}", "1".repeat(limits::EXPRESSION_BYTES + 1)), "bytes"),
        (&format!("{{name: a, writes: {{k: '1{}'}}}}", "+1".repeat(100)), "expression"),
        (&vec!["{name: a}"; limits::GRAPH_NODES + 1].join(","), "nodes, with those"),
        (
            &(0..limits::GRAPH_DEPTH).fold("{name: a}".into(), |inner: String, _| {
                format!("{{name: a, graph: {{nodes: [{inner}], output: 1}}}}")
            }),
            "deep",
        ),
        (
            &format!("{{name: a, routes: [{}]}}", vec!["{when: 'true', to: end}"; limits::GRAPH_EDGES].join(",")),
            "edges",
        ),
    ] {
        let refused =
            compile(format!("{{state: {{k: {{}}, all: {{reducer: append}}}}, output: 1, nodes: [{nodes}]}}")).err();
        assert!(refused.as_ref().is_some_and(|refused| refused.contains(refusal)), "{refusal}: {refused:?}");
    }
    let keys = serde_json::Map::from_iter((0..=limits::GRAPH_KEYS).map(|key| (format!("k{key}"), json!({}))));
    assert!(compile(json!({"state": keys, "output": 1, "nodes": [{"name": "a"}]})).err().unwrap().contains("keys"));
}

#[test]
fn nodes_that_exclude_each_other_may_write_one_key_after_a_join() {
    let graph = "{state: {k: {}}, start: [a, b], output: k, nodes: [{name: a, next: j}, {name: b, next: j},
        {name: j, routes: [{when: 'true', to: x}], next: y}, {name: x, writes: {k: 1}}, {name: y, writes: {k: 2}}]}";
    assert_eq!(run(graph, 0).said, "1");
}

#[test]
fn a_picture_keeps_an_authors_words_as_text_and_marks_a_path() {
    let graph = compile(r#"{output: 1, nodes: [{name: a, label: "x\"] --> <b>\n%%", next: b}, {name: b}]}"#).unwrap();
    let picture = graph.picture().mermaid(["a[3]"]);
    assert!(picture.contains("n0[\"x#34;] --#62; #60;b#62; #37;#37;<br>"), "{picture}");
    assert!(picture.ends_with("class n0 ran\n"), "{picture}");
}
