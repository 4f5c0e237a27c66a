//! Folds a run's journal again, to see whether its engine would still do the same. Nothing is called.

use std::sync::Arc;

use actix_web::{HttpResponse, web::Data};
use remit_domain::{AgentSpec, EngineKind, Entry, Event, RunId, Seq, Version};
use remit_engines::graph::Graph;
use remit_kernel::Replay;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::{
    Api,
    auth::{Caller, Reading},
    entries::turn_to_fold,
    http::{Path, Problem, Query, Result},
    manifest::off_thread,
    runs,
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(crate) struct Options {
    /// With the agent as it is now, and not as the run had it.
    #[serde(default)]
    current: bool,
}

#[derive(Serialize, ToSchema)]
struct RunReplay {
    engine: EngineKind,
    agent_version: u32,
    /// How many of its decisions the engine has made alike.
    steps: u32,
    /// The first that it has not, or null.
    #[schema(required)]
    difference: Option<Difference>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = RunDifference)]
struct Difference {
    /// Of the entry.
    seq: u64,
    recorded: String,
    proposed: Vec<String>,
}

/// Fold a run into today's engine, and show the first step where that differs. For those who may read all of the run.
#[utoipa::path(get, path = "/v1/runs/{id}/replay", tag = "runs", params(("id" = String, Path), Options),
    responses((status = 200, description = "What came of it.", body = RunReplay)))]
pub(crate) async fn replay_run(
    caller: Caller,
    api: Data<Api>,
    Path(id): Path<RunId>,
    Query(options): Query<Options>,
) -> Result<HttpResponse> {
    let _turn = turn_to_fold(caller.tenant()).await?;
    let (caller, mut tx) = (caller.now(&api).await?, api.store.begin(caller.tenant()).await?);
    let (run, Reading { session, clearance }) = runs::open(&mut tx, &caller, id).await?;
    let first = tx.input_of(session.id, id).await?.map_or(Seq::MAX / 2, |input| input.seq);
    let mut entries = tx.history(&session, first, run.end.map_or(Seq::MAX / 2, |end| end.seq + 1 - first)).await?;
    entries.retain(|entry| entry.run == id);
    if !entries.iter().all(|entry| clearance.covers(&entry.provenance.label)) {
        return Err(Problem::unseen("run", id));
    }
    if entries.iter().any(Entry::is_erased) {
        return Err(Problem::conflict(
            "erased",
            "Some of the run's content has been erased, so it cannot be replayed.",
        ));
    }
    let started = entries.iter().find_map(|entry| match entry.event {
        Event::RunStarted { agent_version, engine } => Some((agent_version, engine)),
        _ => None,
    });
    let (mut agent_version, mut engine) =
        started.ok_or_else(|| Problem::conflict("not_started", "The run has not started."))?;
    let wanted = if options.current { i32::MAX as Version } else { agent_version };
    let agent = tx.versions_of::<AgentSpec>(session.agent.as_str(), wanted, 1).await?.pop();
    drop(tx);
    if let Some(agent) = agent.as_ref().filter(|_| options.current) {
        let of_agent = caller.directory().settings(&session.scope).engine_of(&agent.spec);
        (agent_version, engine) =
            (agent.version, session.brief.iter().fold(of_agent, |engine, brief| brief.engine(engine)));
    }
    entries.iter().for_each(|entry| caller.is_given(Some(session.id), &entry.provenance.label));
    let Replay { steps, difference } = off_thread(move || {
        let graph = agent.and_then(|agent| Graph::compile(agent.spec.graph.as_ref()?).ok()).map(Arc::new);
        Ok(Replay::of(session.id, &entries, engine, graph.as_ref()))
    })
    .await?;
    let difference = difference.map(|it| Difference { seq: it.seq, recorded: it.recorded, proposed: it.proposed });
    Ok(HttpResponse::Ok().json(RunReplay { engine, agent_version, steps, difference }))
}
