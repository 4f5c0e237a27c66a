//! `search_documents` and `read_document`. They return only what everyone in the audience may read.

use remit_domain::{BuiltIn, Document, Label, ToolReport, limits};
use remit_kernel::ToolAct;
use remit_store::{Store, Ticket};
use serde_json::{Value, json};

const HITS: i64 = 5;

pub(crate) async fn call(store: &Store, ticket: &Ticket, act: &ToolAct, tool: BuiltIn) -> ToolReport {
    let argument = |name| act.arguments.get(name).unwrap_or(&Value::Null);
    let answer = async {
        let mut tx = store.begin(ticket.tenant()).await?;
        Ok::<_, remit_store::Error>(match tool {
            BuiltIn::SearchDocuments => hits(tx.documents(&act.readers, argument("query").as_str(), 0, HITS).await?),
            BuiltIn::ReadDocument => {
                let found = match argument("id").as_str().and_then(|id| id.parse().ok()) {
                    Some(id) => tx.document(id, None).await?,
                    None => None,
                };
                let all_read = |document: &Document| {
                    act.readers.iter().all(|reader| !reader.is_disjoint(&document.access.readers.0))
                };
                match found.filter(|(document, _)| all_read(document)) {
                    Some((document, text)) => {
                        part(&document, &text, argument("part").as_f64().map_or(1, |part| part as usize))
                    }
                    None => ToolReport::Failed(
                        "There is no such document that everyone here may read. Take an id from search_documents."
                            .into(),
                    ),
                }
            }
            _ => ToolReport::Unreached("That tool is not run here.".into()),
        })
    };
    match tokio::time::timeout(act.tool.timeout_seconds.duration(), answer).await {
        Ok(Ok(report)) => report,
        Ok(Err(error)) => {
            tracing::warn!("documents were not read: {error}");
            ToolReport::Lost("The documents could not be read.".into())
        }
        Err(_) => ToolReport::Lost("The search took too long.".into()),
    }
}

fn hits(found: Vec<(Document, String)>) -> ToolReport {
    let Some(label) = Label::union(found.iter().map(|(document, _)| document.label())) else {
        return ToolReport::Succeeded(
            "No document that everyone here may read has all those words. Try fewer, or join them with `or`.".into(),
        );
    };
    let hit = |(document, passage): &(Document, String)| json!({"id": document.id, "title": document.title, "passage": passage});
    ToolReport::Found(found.iter().map(hit).collect::<Value>().to_string().into(), label)
}

fn part(document: &Document, text: &str, number: usize) -> ToolReport {
    let parts = text.len().div_ceil(limits::DOCUMENT_PART_BYTES).max(1);
    let edge = |part: usize| text.floor_char_boundary(part.saturating_mul(limits::DOCUMENT_PART_BYTES));
    let answer = match number <= parts {
        true => format!(
            "{} (part {number} of {parts})\n\n{}",
            document.title,
            &text[edge(number.saturating_sub(1))..edge(number)]
        ),
        false => format!("{} has only {parts} parts.", document.title),
    };
    ToolReport::Found(answer.into(), document.label())
}
