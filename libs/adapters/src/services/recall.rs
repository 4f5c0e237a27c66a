//! `recall`: by words and, where the agent has an embedding model, by meaning too.

use std::collections::BTreeMap;

use remit_domain::{About, Action, Deed, Laden, Memory, MemoryId, ModelSpec, Provenance, Scope, Source};
use remit_kernel::Embedder;
use remit_store::{MemoryQuery, Result};
use serde_json::{Value, json};

use super::{Service, answer};

const HITS: usize = 8;
/// The newest that are compared by meaning, and how many of them one call may embed.
const COMPARED: i64 = 1000;
const EMBEDDED: usize = 64;
/// Of reciprocal rank fusion. The higher, the less a first place counts for.
const DAMPING: f64 = 60.0;

impl Service<'_> {
    pub(super) async fn recall(&self) -> Result<Laden> {
        let (mut tx, words) = (self.begin().await?, self.text("query"));
        let (sight, kind) = (self.sight(&mut tx).await?, self.text("kind").and_then(|kind| kind.parse().ok()));
        let mut rankings =
            vec![tx.memories(&sight, &MemoryQuery { words, kind, most: HITS as i64, ..MemoryQuery::default() }).await?];
        if let Some((embedder, words)) = self.terms.embedder.as_ref().zip(words) {
            let newest = tx.memories(&sight, &MemoryQuery { kind, most: COMPARED, ..MemoryQuery::default() }).await?;
            drop(tx);
            rankings.push(self.by_meaning(embedder, words, newest).await?);
        }
        let found = fused(rankings);
        let Some(provenance) = Provenance::union(found.iter().map(|memory| &memory.provenance)) else {
            return Ok(answer("Nothing like that is remembered for this audience."));
        };
        let shown = |Memory { fact, saved_at, .. }: &Memory| {
            let scope = match &fact.home {
                Source::Scope(Scope::Named(name)) => name.as_str(),
                Source::Scope(Scope::Personal(_)) => "personal",
                _ => "",
            };
            json!({"id": fact.id, "kind": fact.kind, "text": fact.text, "scope": scope, "saved": format!("{:.10}", saved_at.to_string())})
        };
        let laden = Laden::drawn_from(found.iter().map(shown).collect::<Value>().to_string(), provenance);
        Ok(laden.with_deed(Deed::Recall(found.iter().map(|memory| memory.stamp).collect())))
    }

    /// A memory is embedded when it is first needed. If the provider fails or stalls, recall goes by words alone.
    async fn by_meaning(
        &self,
        Embedder { model, only }: &Embedder,
        query: &str,
        mut memories: Vec<Memory>,
    ) -> Result<Vec<Memory>> {
        let maker = format!("{} {}", model.base_url, model.model);
        let mut vectors =
            self.begin().await?.embeddings(&Vec::from_iter(memories.iter().map(|memory| memory.stamp)), &maker).await?;
        let may_send = |memory: &Memory| {
            only.as_ref().is_none_or(|only| memory.provenance.label.sources().all(|source| only.contains(source)))
        };
        let new = Vec::from_iter(
            memories.iter().filter(|memory| !vectors.contains_key(&memory.stamp) && may_send(memory)).take(EMBEDDED),
        );
        if new.is_empty() && vectors.is_empty() {
            return Ok(Vec::new());
        }
        let texts = Vec::from_iter(new.iter().map(|memory| &*memory.fact.text).chain([query]));
        self.audit_embedding(model, &new).await?;
        let making = self.adapters.embed(self.ticket, self.toolkit, model, &self.act.holders, &texts);
        let Ok(Ok(mut made)) = tokio::time::timeout(self.act.tool.timeout_seconds.duration() / 3, making).await else {
            tracing::warn!("the model `{}` made no embeddings", model.name);
            return Ok(Vec::new());
        };
        let Some(asked) = made.pop() else { return Ok(Vec::new()) };
        let mut tx = self.begin().await?;
        for (memory, vector) in new.into_iter().zip(made) {
            tx.save_embedding(memory.stamp, &maker, &vector).await?;
            vectors.insert(memory.stamp, vector);
        }
        tx.commit().await?;
        let likeness: BTreeMap<MemoryId, f32> =
            vectors.iter().map(|(stamp, vector)| (*stamp, cosine(vector, &asked))).collect();
        let of = |memory: &Memory| likeness.get(&memory.stamp).copied().unwrap_or(0.0);
        memories.retain(|memory| of(memory) > 0.0);
        memories.sort_by(|one, other| of(other).total_cmp(&of(one)));
        memories.truncate(HITS);
        Ok(memories)
    }

    /// Before anything is sent. The query has the label of its call.
    async fn audit_embedding(&self, model: &ModelSpec, memories: &[&Memory]) -> Result<()> {
        let mut label = self.act.label.clone();
        memories.iter().for_each(|memory| label.absorb(&memory.provenance.label));
        let (model, count, mut tx) = (Some(model.name.clone()), Some(memories.len() as u64), self.begin().await?);
        let about = About { model, count, label: Some(label), ..About::session(&self.terms.session) };
        tx.audit(Action::MemoryEmbed, Some(self.terms.requester.actor), about);
        tx.commit().await
    }
}

fn cosine(one: &[f32], other: &[f32]) -> f32 {
    let dot = |one: &[f32], other: &[f32]| one.iter().zip(other).map(|(a, b)| a * b).sum::<f32>();
    dot(one, other) / (dot(one, one) * dot(other, other)).sqrt()
}

fn fused(rankings: Vec<Vec<Memory>>) -> Vec<Memory> {
    let mut scored = BTreeMap::<MemoryId, (f64, Memory)>::new();
    for (place, memory) in rankings.into_iter().flat_map(|ranking| ranking.into_iter().enumerate()) {
        scored.entry(memory.stamp).or_insert((0.0, memory)).0 += 1.0 / (DAMPING + place as f64);
    }
    let mut best = Vec::from_iter(scored.into_values());
    best.sort_by(|one, other| other.0.total_cmp(&one.0));
    best.into_iter().take(HITS).map(|(_, memory)| memory).collect()
}
