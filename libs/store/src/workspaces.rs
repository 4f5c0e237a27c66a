//! Saved workspaces. Nodes change only in a journal's commit; the chunks that they name are written just before.

use remit_domain::{ChunkId, Node, NodeKind, Seq, SessionId, WorkspaceChange};
use remit_platform::postgres::Mode;

use crate::{Result, Store, TenantTx, Ticket};

type NodeRow = (Vec<u8>, String, Vec<u8>, i32, i64);

impl Store {
    /// It also drops the chunks of calls whose results were never committed.
    pub async fn workspace(&self, ticket: &Ticket) -> Result<Vec<Node>> {
        let (mut tx, session) = (self.begin_for(ticket).await?, ticket.session().uuid());
        let query = sqlx::query_as(
            "SELECT path, kind, detail, mode, modified_nanos FROM workspace_nodes WHERE session_id = $1 ORDER BY path",
        );
        let rows: Vec<NodeRow> = query.bind(session).fetch_all(tx.connection()).await?;
        let read = |(path, kind, detail, mode, modified_nanos): NodeRow| {
            let kind = match kind.as_str() {
                "folder" => NodeKind::Folder,
                "link" => NodeKind::Link(detail),
                _ => NodeKind::File(detail.as_chunks().0.into()),
            };
            Node { path, kind, mode: mode.cast_unsigned(), modified_nanos }
        };
        let nodes: Vec<Node> = rows.into_iter().map(read).collect();
        // The lease is looked at in the statement's own snapshot, so no later worker's chunk is among these.
        sqlx::query(
            "DELETE FROM workspace_chunks WHERE session_id = $1 AND hash NOT IN (SELECT unnest($2::bytea[]))
                AND EXISTS (SELECT FROM journals WHERE session_id = $1 AND lease_epoch = $3)",
        )
        .bind(session)
        .bind(nodes.iter().flat_map(Node::chunks).copied().collect::<Vec<ChunkId>>())
        .bind(ticket.lease_epoch())
        .execute(tx.connection())
        .await?;
        tx.commit().await.map(|()| nodes)
    }

    pub async fn chunks(&self, ticket: &Ticket, ids: &[ChunkId]) -> Result<Vec<(ChunkId, Vec<u8>)>> {
        let query = sqlx::query_as("SELECT hash, body FROM workspace_chunks WHERE session_id = $1 AND hash = ANY ($2)");
        Ok(query
            .bind(ticket.session().uuid())
            .bind(ids)
            .fetch_all(self.begin(ticket.tenant()).await?.connection())
            .await?)
    }

    pub async fn put_chunks(&self, ticket: &Ticket, ids: &[ChunkId], bodies: &[Vec<u8>]) -> Result<()> {
        let mut tx = self.begin_for(ticket).await?;
        let insert = sqlx::query(
            "INSERT INTO workspace_chunks (session_id, hash, body) SELECT $1, * FROM unnest($2::bytea[], $3::bytea[]) ON CONFLICT DO NOTHING",
        );
        insert.bind(ticket.session().uuid()).bind(ids).bind(bodies).execute(tx.connection()).await?;
        tx.commit().await
    }

    /// An erasure comes wholly before this transaction, and has ended the lease; or after it, and finds what it wrote.
    async fn begin_for(&self, ticket: &Ticket) -> Result<TenantTx> {
        let mut tx = self.begin_in(ticket.tenant(), Mode::UnderEpoch).await?;
        let query = sqlx::query("SELECT FROM journals WHERE session_id = $1 AND lease_epoch = $2");
        let held =
            query.bind(ticket.session().uuid()).bind(ticket.lease_epoch()).fetch_optional(tx.connection()).await?;
        held.ok_or("the lease is lost")?;
        tx.anchor_workspace(ticket.session(), ticket.intent()).await.map(|()| tx)
    }
}

impl TenantTx {
    async fn anchor_workspace(&mut self, session: SessionId, seq: Seq) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO workspaces (session_id, seq) VALUES ($1, $2)
             ON CONFLICT (tenant_id, session_id) DO UPDATE SET seq = greatest(workspaces.seq, $2)",
        );
        upsert.bind(session.uuid()).bind(seq.cast_signed()).execute(self.connection()).await?;
        Ok(())
    }

    pub(crate) async fn save_workspace(
        &mut self,
        session: SessionId,
        result: Seq,
        change: &WorkspaceChange,
    ) -> Result<()> {
        self.anchor_workspace(session, result).await?;
        if *change == WorkspaceChange::default() {
            return Ok(());
        }
        let describe = |node: &Node| match &node.kind {
            NodeKind::Folder => ("folder", Vec::new()),
            NodeKind::Link(target) => ("link", target.clone()),
            NodeKind::File(chunks) => ("file", chunks.concat()),
        };
        let (kinds, details): (Vec<_>, Vec<_>) = change.put.iter().map(describe).unzip();
        sqlx::query(
            "WITH chunks AS (DELETE FROM workspace_chunks WHERE session_id = $1 AND hash = ANY ($2)),
             nodes AS (DELETE FROM workspace_nodes WHERE session_id = $1 AND path_hash = ANY (ARRAY(
                SELECT sha256(path) FROM (SELECT unnest($3::bytea[]) EXCEPT SELECT unnest($4::bytea[])) gone (path))))
             INSERT INTO workspace_nodes (session_id, path_hash, path, kind, detail, mode, modified_nanos)
             SELECT $1, sha256(path), new.* FROM unnest($4::bytea[], $5::text[], $6::bytea[], $7::int[], $8::bigint[]) new (path)
             ON CONFLICT (tenant_id, session_id, path_hash) DO UPDATE
             SET (kind, detail, mode, modified_nanos) = (excluded.kind, excluded.detail, excluded.mode, excluded.modified_nanos)",
        )
        .bind(session.uuid())
        .bind(&change.dropped_chunks)
        .bind(&change.removed)
        .bind(change.put.iter().map(|node| node.path.as_slice()).collect::<Vec<_>>())
        .bind(kinds)
        .bind(details)
        .bind(change.put.iter().map(|node| node.mode.cast_signed()).collect::<Vec<_>>())
        .bind(change.put.iter().map(|node| node.modified_nanos).collect::<Vec<_>>())
        .execute(self.connection())
        .await?;
        Ok(())
    }
}
