//! The example company's systems: its tools, and a scripted model that knows how to settle an invoice
//! and fill an expense report.

use anyhow::{Context, Result};
use remit_scripted::{Answer, Outside, Reply, Seen};
use serde_json::{Value, json};

use super::{
    graphs, travel,
    turn::{Turn, say},
};

pub(super) const MANIFEST: &str = include_str!("../../../../examples/acme/manifest.yaml");
/// Where the manifest expects these systems.
pub(super) const URL: &str = "http://127.0.0.1:9000";

const INVOICES: [(&str, &str, u32); 2] = [("INV-1041", "Northwind Paper", 320), ("INV-1042", "Globex Freight", 4800)];

pub(super) fn serve(port: u16) -> Result<Outside> {
    let outside = Outside::start(port).with_context(|| format!("port {port} cannot be used"))?;
    outside.stop_recording();
    outside.tool("find_invoice", |Seen { body, .. }| {
        match INVOICES.iter().find(|(number, ..)| body["invoice"] == *number) {
            Some((invoice, supplier, amount)) => {
                Answer::json(200, &json!({"invoice": invoice, "supplier": supplier, "amount": amount}))
            }
            None => Answer::text(404, "There is no such invoice. The open ones are INV-1041 and INV-1042."),
        }
    });
    outside.tool("change_bank_account", |Seen { body, .. }| Answer::json(200, &json!({"changed": body["supplier"]})));
    outside.tool("pay_invoice", |Seen { body, .. }| {
        Answer::json(200, &json!({"paid": body["invoice"], "amount": body["amount"]}))
    });
    outside.tool("read_payroll", |_| Answer::json(200, &json!({"people": 42, "total": 187_400})));
    travel::serve(&outside);
    graphs::serve(&outside);
    outside.model(|seen| {
        let request = seen.chat();
        let turn = Turn::of(&request);
        let agent = if turn.is_offered("search_flights") { travel::assistant } else { clerk };
        graphs::node(&turn).unwrap_or_else(|| agent(&turn)).to(&seen.body)
    });
    Ok(outside)
}

/// Looks up the invoice that the latest message names, then does what its words ask for, and reports what happened.
fn clerk(turn: &Turn<'_>) -> Reply {
    let (word, results) = (|start| turn.word(start), &turn.results);
    if word("EXPENSE").is_some() {
        return match results.as_slice() {
            [] => Reply::call(
                "write",
                json!({"path": "fill.py", "text": include_str!("../../../../examples/expenses/fill.py")}),
            ),
            [_] => Reply::call("shell", json!({"command": "python3 fill.py"})),
            [_, ran] if ran.contains("receipts come to") => Reply::call("share_file", json!({"path": "report.csv"})),
            [_, ran, ..] => say(ran.trim()),
        };
    }
    if word("PAYROLL").is_some() {
        return match results.first().and_then(|result| serde_json::from_str::<Value>(result).ok()) {
            Some(payroll) => say(&format!("It is {}, for {} people.", payroll["total"], payroll["people"])),
            None if turn.is_offered("read_payroll") && results.is_empty() => Reply::call("read_payroll", json!({})),
            None => say("I have no way to read the payroll here."),
        };
    }
    let Some(invoice) = word("INV-") else { return say("I only know invoices and the payroll. Try: pay INV-1041.") };
    let Some((lookup, done)) = results.split_first() else {
        return Reply::call("find_invoice", json!({"invoice": invoice}));
    };
    let Ok(found) = serde_json::from_str::<Value>(lookup) else {
        return say(&format!("I could not look up {invoice}. {lookup}"));
    };
    let (supplier, amount) = (found["supplier"].as_str().unwrap_or_default(), &found["amount"]);
    let account = word("GB").map(|account| {
        ("change_bank_account", json!({"supplier": supplier, "account": account}), "change the account")
    });
    let payment = word("PAY").map(|_| ("pay_invoice", json!({"invoice": invoice, "amount": amount}), "pay it"));
    let steps: Vec<_> = account.into_iter().chain(payment).collect();
    if let Some((tool, arguments, _)) = steps.get(done.len()) {
        return Reply::call(tool, arguments.clone());
    }
    let report = steps.iter().zip(done).map(|((.., what), result)| {
        format!(" I {} {what}.", if result.starts_with('{') { "did" } else { "could not" })
    });
    say(&format!("{invoice} is for {amount}, from {supplier}.{}", report.collect::<String>()))
}
