//! `remember` and `forget`.

use remit_domain::{Deed, Fact, Laden, Memory, limits};
use remit_platform::clock;
use remit_store::{Result, Sight, TenantTx};

use super::{Service, answer, refusal};

const UNKNOWN: &str = "There is no such memory that may be changed from here. Take an id from recall.";

impl Service<'_> {
    pub(super) async fn sight(&self, tx: &mut TenantTx) -> Result<Sight> {
        tx.sight_in(&self.terms.session, &self.terms.sources, &self.act.readers).await
    }

    /// The memory that an argument names, if everyone here may read it and all who have asked may change it.
    async fn named(&self, tx: &mut TenantTx, argument: &str) -> Result<Option<Memory>> {
        let Some(id) = self.text(argument).and_then(|id| id.parse().ok()) else { return Ok(None) };
        let sight = self.sight(tx).await?;
        let latest = tx.memory_versions(&sight, id).await?.into_iter().next();
        let actors = || self.terms.steerers.iter().chain([&self.terms.requester]);
        Ok(latest.filter(|memory| actors().all(|actor| memory.may_be_changed_by(actor))))
    }

    pub(super) async fn remember(&self) -> Result<Laden> {
        let (mut tx, home) = (self.begin().await?, &self.terms.home);
        let Some(text) = self.text("text") else { return Ok(refusal("`text` is empty.")) };
        let replaced = match (self.text("replaces"), self.named(&mut tx, "replaces").await?) {
            (Some(_), None) => return Ok(refusal(UNKNOWN)),
            (_, Some(old)) if old.fact.home != *home => {
                return Ok(refusal("That memory is in another scope. Name it as `scope`, or save a new memory."));
            }
            (_, old) => old.map(|old| old.fact),
        };
        if tx.memories_in(home).await? >= limits::MEMORIES {
            return Ok(refusal(format!("There is no room: the limit is {} memories. Forget some.", limits::MEMORIES)));
        }
        let kind = self
            .text("kind")
            .and_then(|kind| kind.parse().ok())
            .or(replaced.as_ref().map(|old| old.kind))
            .unwrap_or_default();
        let fact =
            Fact { id: replaced.map_or_else(clock::new_id, |old| old.id), kind, text: text.into(), home: home.clone() };
        let reach = if matches!(home, remit_domain::Source::Session(_)) {
            ", for this conversation alone: no scope has just its audience"
        } else {
            ""
        };
        Ok(answer(format!("It is saved as {}{reach}.", fact.id)).with_deed(Deed::Remember(fact)))
    }

    pub(super) async fn forget(&self) -> Result<Laden> {
        let memory = self.named(&mut self.begin().await?, "id").await?;
        Ok(memory.map_or_else(
            || refusal(UNKNOWN),
            |memory| answer("It is forgotten.").with_deed(Deed::Forget(memory.fact.id)),
        ))
    }
}
