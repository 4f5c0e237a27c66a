//! `schedule`, `list_schedules` and `cancel_schedule`.

use remit_domain::{Deed, Laden, Provenance, Schedule, Scope, Source, Trigger, limits};
use remit_platform::clock;
use remit_store::Result;
use serde_json::{Value, json};

use super::{Service, answer, refusal};

impl Service<'_> {
    pub(super) async fn schedule(&self) -> Result<Laden> {
        let actors = (self.terms.requester.actor, self.terms.steerers.iter().map(|steerer| steerer.actor).collect());
        let given = self.act.arguments.clone().into_iter().filter(|(_, value)| value != "").collect();
        let request = serde_json::from_value(Value::Object(given)).map_err(|error| error.to_string());
        let terms = request.and_then(|request| {
            remit_timetable::terms(request, clock::new_id(), actors, clock::now()).map_err(|error| error.0)
        });
        let (terms, mut tx) = match terms {
            Ok(terms) => (terms, self.begin().await?),
            Err(cause) => return Ok(refusal(format!("Nothing is scheduled: {cause}."))),
        };
        if let Trigger::Event { source, .. } = &terms.trigger {
            let mut known = tx.event_sources().await?;
            known.retain(|one| self.terms.sources.contains(&Source::Scope(Scope::Named(one.scope.clone()))));
            if known.iter().all(|one| one.name != *source) {
                let names = Vec::from_iter(known.iter().map(|one| one.name.as_str())).join(", ");
                return Ok(refusal(format!(
                    "There is no such event source that everyone here may read. There are: [{names}]."
                )));
            }
        }
        if tx.schedules(self.ticket.session()).await?.len() >= limits::SCHEDULES {
            return Ok(refusal(format!("A conversation has up to {} schedules. Cancel one.", limits::SCHEDULES)));
        }
        let first = terms.next_at.map(|at| format!(" It first fires at {at}.")).unwrap_or_default();
        Ok(answer(format!("It is set, as {}.{first}", terms.id)).with_deed(Deed::Schedule(Box::new(terms))))
    }

    async fn readable_schedules(&self) -> Result<Vec<Schedule>> {
        let mut schedules = self.begin().await?.schedules(self.ticket.session()).await?;
        schedules
            .retain(|schedule| schedule.provenance.label.sources().all(|source| self.terms.sources.contains(source)));
        Ok(schedules)
    }

    pub(super) async fn list_schedules(&self) -> Result<Laden> {
        let schedules = self.readable_schedules().await?;
        let shown = |Schedule { terms, paused, .. }: &Schedule| json!({"id": terms.id, "trigger": terms.trigger, "message": terms.message, "next_at": terms.next_at, "paused": paused});
        Ok(match Provenance::union(schedules.iter().map(|schedule| &schedule.provenance)) {
            Some(provenance) => {
                Laden::drawn_from(schedules.iter().map(shown).collect::<Value>().to_string(), provenance)
            }
            None => answer("There are none."),
        })
    }

    pub(super) async fn cancel_schedule(&self) -> Result<Laden> {
        let id = self.text("id").and_then(|id| id.parse().ok());
        Ok(match self.readable_schedules().await?.into_iter().find(|schedule| Some(schedule.terms.id) == id) {
            Some(schedule) => answer("It is cancelled.").with_deed(Deed::Unschedule(schedule.terms.id)),
            None => refusal("There is no such schedule. Take an id from list_schedules."),
        })
    }
}
