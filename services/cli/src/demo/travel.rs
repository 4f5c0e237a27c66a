//! The systems behind `examples/travel`, and the scripted model's part as its assistant.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use remit_scripted::{Answer, Outside, Reply, Seen};
use serde_json::{Value, json};

use super::turn::{Turn, say};

const FLIGHTS: [(&str, u32); 2] = [("RM204", 180), ("RM210", 640)];

pub(super) fn serve(outside: &Outside) {
    outside.tool("search_flights", |Seen { body, .. }| {
        let offer = |(flight, price)| json!({"flight": flight, "to": body["to"], "price": price});
        Answer::json(200, &json!(FLIGHTS.map(offer)))
    });
    outside.tool("book_flight", |Seen { body, .. }| Answer::json(200, &json!({"booked": body})));
    outside.tool("file_expenses", |Seen { body, .. }| Answer::json(200, &json!({"filed": body["total"]})));
    let late = Arc::new(AtomicU64::new(0));
    let shown = late.clone();
    outside.tool("flight_status", move |_| Answer::json(200, &json!({"minutes_late": shown.load(Relaxed)})));
    // For whoever plays the airline.
    outside.page("/delay", move |Seen { body, .. }| {
        late.store(body["minutes"].as_u64().unwrap_or(0), Relaxed);
        Answer::text(200, "")
    });
}

pub(super) fn assistant(turn: &Turn<'_>) -> Reply {
    let flight = FLIGHTS.into_iter().find(|(flight, _)| turn.word(flight).is_some());
    let has = |word| turn.word(word).is_some();
    match (flight, turn.results.as_slice()) {
        (Some((flight, _)), results) if has("CHECK") => check(flight, results),
        (Some((flight, _)), []) if has("WATCH") => {
            let message = format!("Check {flight}.");
            Reply::call("schedule", json!({"message": message, "cron": "*/15 * * * *"}))
                .and("schedule", json!({"message": message, "event_source": "airline", "topic": flight}))
        }
        (Some(_), []) if has("BOOK") => Reply::call("recall", json!({"query": "seat"})),
        (Some((flight, price)), [recalled]) if has("BOOK") => {
            let seat = ["aisle", "window"].into_iter().find(|seat| recalled.contains(seat)).unwrap_or("any");
            Reply::call("book_flight", json!({"flight": flight, "price": price, "seat": seat}))
        }
        (Some(_), [_, booked]) if has("BOOK") => say(booked),
        (_, results) if has("EXPENSE") => expenses(results),
        (_, []) if has("PREFER") => {
            let seat = if has("WINDOW") { "a window" } else { "an aisle" };
            Reply::call("remember", json!({"text": format!("The traveller prefers {seat} seat.")}))
        }
        (_, []) if has("FLIGHT") => Reply::call("search_flights", json!({"to": turn.last_word()})),
        (_, []) => say("I find, book and watch flights, and file expenses. Try: find flights to Oslo."),
        (_, results) => say(&results.join(" ")),
    }
}

/// It reports a delay each time that it sees one. Remit drops the repeats.
fn check(flight: &str, results: &[&str]) -> Reply {
    let late =
        |status: &str| serde_json::from_str::<Value>(status).ok()?["minutes_late"].as_u64().filter(|late| *late > 0);
    match results {
        [] => Reply::call("flight_status", json!({"flight": flight})),
        [status] => late(status).map_or_else(
            || say(&format!("{flight} is on time.")),
            |late| {
                Reply::call(
                    "notify",
                    json!({"message": format!("{flight} is {late} minutes late."), "key": format!("{flight} {late}")}),
                )
            },
        ),
        [.., told] => say(told),
    }
}

fn expenses(results: &[&str]) -> Reply {
    let total = results.get(1).and_then(|ran| ran.lines().find_map(|line| line.strip_prefix("total ")));
    match (results, total) {
        ([], _) => Reply::call("load_skill", json!({"name": "expense-report"})),
        ([_], _) => Reply::call("shell", json!({"command": "python3 skills/expense-report/scripts/total.py"})),
        ([_, _], Some(_)) => Reply::call("share_file", json!({"path": "report.csv"})),
        ([_, _, _], Some(total)) => Reply::call("file_expenses", json!({"total": total})),
        ([.., last], _) => say(last),
    }
}
