//! Moves a workspace between Postgres and a sandbox.

use std::collections::BTreeSet;

use remit_domain::{ChunkId, Node, NodeKind, WorkspaceChange};
use remit_kernel::WorkspaceAct;
use remit_sandbox::{Error, Kind, Sandbox};
use remit_store::{Ticket, patiently};

use super::Workspace;
use crate::Adapters;

/// Chunks in one statement.
const BATCH: usize = 16;

impl Adapters {
    pub(super) async fn restore(
        &self,
        ticket: &Ticket,
        Workspace { sandbox, guides, .. }: &mut Workspace,
    ) -> Result<(), Error> {
        let nodes = patiently(|| self.store.workspace(ticket)).await.map_err(unstored)?;
        guides.add(&nodes);
        let ids: Vec<ChunkId> = BTreeSet::from_iter(nodes.iter().flat_map(Node::chunks).copied()).into_iter().collect();
        sandbox.restore(nodes.into_iter().map(inward).collect()).await?;
        for batch in ids.chunks(BATCH) {
            for (id, body) in patiently(|| self.store.chunks(ticket, batch)).await.map_err(unstored)? {
                sandbox.restore_chunk(id, body).await?;
            }
        }
        sandbox.restored().await
    }

    /// Stores the new chunks. The rest commits with the call's result, or not at all.
    pub(super) async fn save(&self, ticket: &Ticket, sandbox: &mut Sandbox) -> Result<WorkspaceChange, Error> {
        let changes = sandbox.changes().await?;
        for batch in changes.new_chunks.chunks(BATCH) {
            let mut bodies = Vec::new();
            for id in batch {
                bodies.push(sandbox.chunk(*id).await?);
            }
            patiently(|| self.store.put_chunks(ticket, batch, &bodies)).await.map_err(unstored)?;
        }
        Ok(WorkspaceChange {
            put: changes.put.into_iter().map(outward).collect(),
            removed: changes.removed,
            dropped_chunks: changes.dropped_chunks,
        })
    }

    /// Returns a line for each that could not be put in.
    pub(super) async fn place_attachments(
        &self,
        ticket: &Ticket,
        wanted: &WorkspaceAct,
        sandbox: &mut Sandbox,
    ) -> Result<String, Error> {
        let mut notes = String::new();
        for (file, path) in wanted.attachments.iter().filter_map(|file| Some((file, file.path()?))) {
            let body = patiently(|| async { self.store.begin(ticket.tenant()).await?.file_body(file.id).await });
            let placed = match body.await.map_err(unstored)? {
                Some(body) => sandbox.put_bytes(&path, body).await,
                None => Err(Error::Refused("It has been erased.".into())),
            };
            match placed {
                Err(Error::Refused(cause)) => notes += &format!("[{path} is not in the workspace. {cause}]\n"),
                other => other?,
            }
        }
        Ok(notes)
    }
}

fn unstored(error: remit_store::Error) -> Error {
    tracing::warn!("a workspace was not read or saved: {error}");
    Error::Broken("The workspace's store did not answer.".into())
}

fn inward(Node { path, kind, mode, modified_nanos }: Node) -> remit_sandbox::Node {
    let kind = match kind {
        NodeKind::Folder => Kind::Folder,
        NodeKind::Link(target) => Kind::Link(target),
        NodeKind::File(chunks) => Kind::File(chunks),
    };
    remit_sandbox::Node { path, kind, mode, modified_nanos }
}

fn outward(remit_sandbox::Node { path, kind, mode, modified_nanos }: remit_sandbox::Node) -> Node {
    let kind = match kind {
        Kind::Folder => NodeKind::Folder,
        Kind::Link(target) => NodeKind::Link(target),
        Kind::File(chunks) => NodeKind::File(chunks),
    };
    Node { path, kind, mode, modified_nanos }
}
