//! Starting a sub-agent, cancelling it, and bringing its report home.
//!
//! A transaction locks a parent's journal before its sub-agent's, and never after. So a sub-agent's end only marks its
//! parent's errand as due, and a worker then posts the report.

use remit_domain::{
    About, Action, Actor, CallId, Ending, Event, Outcome, Provenance, RunId, Says, SessionId, Source, Spawn, limits,
};
use remit_platform::clock;
use uuid::Uuid;

use crate::{Delivery, Errand, Result, TenantTx};

impl TenantTx {
    /// No cap on a tenant's runs holds it back, since its parent would then wait for a place that it keeps itself.
    pub(crate) async fn spawn(&mut self, parent: SessionId, spawn: &Spawn) -> Result<()> {
        let (child, run) = (spawn.session, clock::new_id::<RunId>());
        sqlx::query(
            "WITH session AS (
                INSERT INTO sessions (id, agent, scope, creator, created_at, forked_from, forked_at, brief, model)
                SELECT $1, $3, scope, creator, now(), id, 0, $4, CASE WHEN agent = $3 THEN model END FROM sessions WHERE id = $2
             ), journal AS (INSERT INTO journals (session_id) VALUES ($1))
             INSERT INTO runs (id, session_id, actor, sources, created_at, updated_at, parents, chain, steerers)
             SELECT $5, $1, actor, ARRAY[$6], now(), now(), coalesce(parents, '{}') || id, chain, steerers FROM runs WHERE id = $7",
        )
        .bind(child.uuid())
        .bind(parent.uuid())
        .bind(spawn.agent.as_str())
        .bind(serde_json::to_string(&spawn.brief)?)
        .bind(run.uuid())
        .bind(Source::Session(child).to_string())
        .bind(spawn.brief.runs.last().map(|run| run.uuid()))
        .execute(self.connection())
        .await?;
        if spawn.has_workspace {
            self.copy_workspace(parent, child).await?;
        }
        let _its_worker_wakes_another = self.post(child, run, spawn.actor, Says::Input(spawn.input.clone())).await?;
        let session = self.session(child).await?.ok_or("a sub-agent's parent does not exist")?;
        let about = About { cause: Some("parent"), ..About::session(&session) };
        self.audit(
            Action::SessionCreate,
            Some(spawn.actor),
            About { target: Some(Source::Session(parent).to_string()), ..about.clone() },
        );
        self.audit(Action::RunCreate, Some(spawn.actor), About { run: Some(run), ..about });
        Ok(())
    }

    /// The copy lasts as long as the sub-agent's input, whose label covers it.
    async fn copy_workspace(&mut self, from: SessionId, to: SessionId) -> Result<()> {
        let copy = sqlx::query(
            "WITH anchor AS (INSERT INTO workspaces (session_id, seq) VALUES ($2, 1)),
             chunks AS (INSERT INTO workspace_chunks (session_id, hash, body) SELECT $2, hash, body FROM workspace_chunks WHERE session_id = $1)
             INSERT INTO workspace_nodes (session_id, path_hash, path, kind, detail, mode, modified_nanos)
             SELECT $2, path_hash, path, kind, detail, mode, modified_nanos FROM workspace_nodes WHERE session_id = $1",
        );
        copy.bind(from.uuid()).bind(to.uuid()).execute(self.connection()).await?;
        Ok(())
    }

    pub(crate) async fn tell_parent(&mut self, child: SessionId) -> Result<()> {
        let update = sqlx::query(
            "UPDATE errands SET due_at = now() WHERE is_open AND (session_id, call) = (SELECT forked_from, brief::json ->> 'call' FROM sessions WHERE id = $1)",
        );
        update.bind(child.uuid()).execute(self.connection()).await?;
        Ok(())
    }

    /// Posts the report of a sub-agent that has ended. With `None`, drop the transaction.
    pub async fn bring_report(&mut self, errand: &Errand, child: SessionId) -> Result<Option<Delivery>> {
        self.hold_off_erasure().await?;
        let Some(run) = self.run_in(child).await? else { return Ok(None) };
        let Some(end) = self.run(run).await?.and_then(|run| run.end) else { return Ok(None) };
        let Event::RunEnded { ending, outlay, .. } = &end.event else { return Ok(None) };
        let said = end.text().map_or("Its words have been erased.", |text| text);
        let (outcome, mut text) = match ending {
            Ending::Completed => (Outcome::Ok, said[..said.floor_char_boundary(limits::RESULT_BYTES)].to_owned()),
            Ending::Failed(code) => {
                (Outcome::Error, format!("The sub-agent failed ({code}), and may have done part of the task. {said}"))
            }
            Ending::Cancelled { .. } => {
                (Outcome::Error, "The sub-agent was cancelled, and may have done part of the task.".into())
            }
        };
        if said.len() > limits::RESULT_BYTES {
            text += "\n[The report is cut here.]";
        }
        let Provenance { label, origins } = Provenance::clone(&end.provenance);
        let provenance = Provenance { label: label.moved(child, Source::Session(errand.session)), origins };
        let says = Says::Report {
            call: errand.call,
            outcome,
            text: text.into(),
            provenance,
            outlay: outlay.unwrap_or_default(),
        };
        let input = self.input_of(errand.session, errand.pending.run).await?;
        self.settle_with(errand, says, input.and_then(|input| input.event.author()).ok_or("a run has no input")?).await
    }

    /// A sub-agent's session has one run. It may have ended.
    async fn run_in(&mut self, child: SessionId) -> Result<Option<RunId>> {
        Ok(self.entries(child, 1, 1).await?.pop().map(|input| input.run))
    }

    /// Its parent no longer waits for it.
    pub(crate) async fn cancel_subagent(&mut self, parent: SessionId, call: CallId, by: Actor) -> Result<()> {
        let Some(child) = self.errand(parent, call).await?.and_then(|errand| errand.pending.event.subagent()) else {
            return Ok(());
        };
        let query =
            sqlx::query_scalar("SELECT id FROM runs WHERE session_id = $1 AND ended_seq IS NULL").bind(child.uuid());
        let run: Option<Uuid> = query.fetch_optional(self.connection()).await?;
        if let Some((session, run)) = self.session(child).await?.zip(run) {
            let _its_worker_wakes_another = self.cancel_run(&session, run.into(), by).await?;
        }
        Ok(())
    }

    /// The unfinished runs that this one has started. Lock its journal first.
    pub(crate) async fn runs_below(&mut self, run: RunId) -> Result<Vec<(RunId, SessionId)>> {
        let query = sqlx::query_as(
            "SELECT id, session_id FROM runs WHERE ended_seq IS NULL AND parents IS NOT NULL AND $1 = parents[cardinality(parents)] ORDER BY id",
        );
        let rows: Vec<(Uuid, Uuid)> = query.bind(run.uuid()).fetch_all(self.connection()).await?;
        Ok(rows.into_iter().map(|(run, session)| (run.into(), session.into())).collect())
    }
}
