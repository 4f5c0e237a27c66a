//! `search_history`.

use remit_domain::Laden;
use remit_kernel::Hindsight;
use remit_store::Result;
use serde_json::Value;

use super::{Service, answer, refusal};

impl Service<'_> {
    /// It looks only at what the model has been shown, which the hooks have passed.
    pub(super) async fn search_history(&self) -> Result<Laden> {
        let (session, label) = (&self.terms.session, &self.act.label);
        let number = |name| self.act.arguments.get(name).and_then(Value::as_f64).map(|number| number as u64);
        let entries = self.begin().await?.history(session, 1, self.act.call.asked_in - 1).await?;
        let past = Hindsight::of(session, &entries);
        let found = match (number("entry"), self.text("query")) {
            (Some(entry), _) => past.page(entry, number("offset").unwrap_or(0) as usize, label),
            (None, Some(query)) => past.search(query, label),
            (None, None) => return Ok(refusal("Give a `query`, or an `entry`.")),
        };
        Ok(found.map_or_else(
            || answer("The history has nothing like that."),
            |(text, provenance)| Laden::drawn_from(text, provenance),
        ))
    }
}
