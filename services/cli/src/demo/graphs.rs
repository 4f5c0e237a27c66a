//! The systems behind `examples/graphs`, and the scripted model's part in their agent nodes.

use remit_scripted::{Answer, Outside, Reply, Seen};
use serde_json::{Value, json};

use super::turn::Turn;

pub(super) const CLAIMS: &str = include_str!("../../../../examples/graphs/claims.yaml");

pub(super) fn serve(outside: &Outside) {
    let tool = |name, answer: fn(&Value) -> Value| {
        outside.tool(name, move |Seen { body, .. }| Answer::json(200, &answer(body)))
    };
    tool(
        "find_policy",
        |asked| json!({"active": asked["policy"] == "P-100", "perils": ["water", "fire"], "excess": 250}),
    );
    tool("score_fraud", |_| json!({"risk": 0.1}));
    tool("pay_claim", |asked| json!({"paid": asked}));
    tool(
        "check_identity",
        |asked| json!({"valid": asked["passport"].as_str().is_some_and(|number| number.starts_with('X'))}),
    );
    tool("check_sanctions", |asked| json!({"listed": asked["name"] == "Owner D"}));
    tool("search_news", |asked| match asked["name"].as_str() {
        Some("Owner B") => json!(["Owner B opens a bakery."]),
        Some("Owner C") => json!(["Owner C is charged with fraud."]),
        _ => json!([]),
    });
    tool("open_account", |_| json!({"account": "ACC-7001"}));
    tool("post_adjustment", |asked| json!({"posted": asked}));
    tool("list_trades", |asked| {
        let trade = |id, cents| json!({"id": id, "cents": cents});
        match (asked["book"] == "ledger", asked["day"] == "2027-03-02") {
            (true, _) => json!([trade("T1", 120_000), trade("T2", 56_000)]),
            (false, false) => json!([trade("T1", 120_000), trade("T2", 55_750)]),
            (false, true) => json!([trade("T1", 120_000), trade("T2", 55_750), trade("T3", 98_000)]),
        }
    });
}

/// A node's task is its state, and then the schema of its answer.
pub(super) fn node(turn: &Turn<'_>) -> Option<Reply> {
    let state = turn.state()?;
    let has = |key: &str, word| state[key].to_string().contains(word);
    let perils = [("pipe", "water"), ("fire", "fire"), ("stolen", "theft")];
    let answer = match () {
        () if has("claim", "story") => {
            json!({"peril": perils.into_iter().find(|(word, _)| has("claim", word)).map_or("other", |(_, peril)| peril)})
        }
        () if state["articles"].is_array() => json!({"adverse": has("articles", "fraud")}),
        () => json!({"cause": if state["item"]["cents"].as_i64()?.abs() < 1000 { "fee" } else { "missing" }}),
    };
    Some(Reply::say(answer.to_string()))
}
