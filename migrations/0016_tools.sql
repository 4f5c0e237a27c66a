-- Workspaces, files, MCP servers' listings, and the secrets of scopes and users.

-- It lasts as long as the payload of the entry at `seq`, whose label covers all that is in it.
CREATE TABLE workspaces (
    tenant_id  uuid NOT NULL,
    session_id uuid NOT NULL,
    seq        bigint NOT NULL,
    PRIMARY KEY (tenant_id, session_id)
);

CREATE TABLE workspace_nodes (
    tenant_id      uuid NOT NULL,
    session_id     uuid NOT NULL,
    -- A path can be too long for an index.
    path_hash      bytea NOT NULL,
    path           bytea NOT NULL,
    -- folder, link or file
    kind           text NOT NULL,
    -- A link's target, or the hashes of a file's chunks, end to end.
    detail         bytea NOT NULL,
    mode           integer NOT NULL,
    modified_nanos bigint NOT NULL,
    PRIMARY KEY (tenant_id, session_id, path_hash),
    FOREIGN KEY (tenant_id, session_id) REFERENCES workspaces ON DELETE CASCADE
);

-- Chunks are written ahead of the commit whose nodes name them. They are never shared between sessions.
CREATE TABLE workspace_chunks (
    tenant_id  uuid NOT NULL,
    session_id uuid NOT NULL,
    hash       bytea NOT NULL,
    body       bytea NOT NULL,
    PRIMARY KEY (tenant_id, session_id, hash),
    FOREIGN KEY (tenant_id, session_id) REFERENCES workspaces ON DELETE CASCADE
);

-- A file lasts as long as its entry's payload. An upload has no session until it is attached, and no entry until a
-- worker has written its input.
CREATE TABLE files (
    tenant_id   uuid NOT NULL REFERENCES tenants,
    id          uuid NOT NULL,
    session_id  uuid,
    seq         bigint,
    uploaded_by uuid,
    -- remit.v1.FileRef
    about       bytea NOT NULL,
    body        bytea NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, id)
);
CREATE INDEX files_by_session ON files (tenant_id, session_id, id);
CREATE INDEX loose_files ON files (tenant_id, uploaded_by) WHERE seq IS NULL;

-- Definitions are JSON. A tool can be used while `listed` is what was accepted.
CREATE TABLE mcp_tools (
    tenant_id uuid NOT NULL REFERENCES tenants,
    server    text NOT NULL,
    name      text NOT NULL,
    listed    text,
    -- Why it cannot be accepted.
    fault     text,
    accepted  text,
    version   integer NOT NULL DEFAULT 0,
    PRIMARY KEY (tenant_id, server, name)
);

-- What the API needs a worker to find out, since only workers reach outside with credentials.
CREATE TABLE inquiries (
    tenant_id     uuid NOT NULL REFERENCES tenants,
    kind          text NOT NULL,
    subject       text NOT NULL,
    asked_by      uuid NOT NULL,
    needs_sandbox boolean NOT NULL,
    asked         bigint NOT NULL DEFAULT 1,
    answered      bigint NOT NULL DEFAULT 0,
    error         text,
    succeeded_at  timestamptz,
    due_at        timestamptz DEFAULT now(),
    claimed_until timestamptz NOT NULL DEFAULT 'epoch',
    PRIMARY KEY (tenant_id, kind, subject)
);
CREATE INDEX due_inquiries ON inquiries (due_at) WHERE due_at IS NOT NULL;

-- JSON: its hosts, whose secret a call uses, and its OAuth client.
ALTER TABLE credentials ADD terms text NOT NULL DEFAULT '{}';

CREATE TABLE held_secrets (
    tenant_id  uuid NOT NULL,
    name       text NOT NULL,
    -- `scope:NAME`, `scope:personal:ID`, or `client` or `tenant` for OAuth's client secret and the tenant's own token.
    holder     text NOT NULL,
    sealed     bytea NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    -- One worker at a time renews a token, since a refresh token may be good only once.
    busy_until timestamptz NOT NULL DEFAULT 'epoch',
    PRIMARY KEY (tenant_id, name, holder),
    FOREIGN KEY (tenant_id, name) REFERENCES credentials ON DELETE CASCADE
);

CALL isolate_tenants('workspaces');
CALL isolate_tenants('workspace_nodes');
CALL isolate_tenants('workspace_chunks');
CALL isolate_tenants('files');
CALL isolate_tenants('mcp_tools');
CALL isolate_tenants('inquiries');
CALL isolate_tenants('held_secrets');
CREATE POLICY across_tenants ON inquiries TO CURRENT_USER USING (true);

ALTER TABLE journals ADD needs_sandbox boolean NOT NULL DEFAULT false;

-- As `claim_sessions`, which the version before uses. A worker with no sandbox passes over the sessions that need one.
CREATE FUNCTION claim_work(claimant uuid, most integer, tenant_cap integer, lease interval, has_sandbox boolean)
    RETURNS TABLE (tenant uuid, session uuid, epoch bigint)
    LANGUAGE plpgsql SECURITY DEFINER SET search_path = public, pg_temp AS $$
BEGIN
    -- One claim at a time, or two workers could each fill the same tenant's cap.
    PERFORM pg_advisory_xact_lock(hashtext('remit.claim'), 0);
    RETURN QUERY
    -- One index probe for each tenant with work, however long its queue.
    WITH RECURSIVE waiting (id) AS (
        (SELECT tenant_id FROM journals WHERE ready_at IS NOT NULL ORDER BY tenant_id LIMIT 1)
        UNION ALL
        SELECT (SELECT tenant_id FROM journals WHERE ready_at IS NOT NULL AND tenant_id > id ORDER BY tenant_id LIMIT 1)
        FROM waiting WHERE id IS NOT NULL
    ), chosen AS MATERIALIZED (
        SELECT ready.tenant_id, ready.session_id
        FROM waiting,
            LATERAL (SELECT count(*) AS held FROM journals WHERE tenant_id = id AND worker IS NOT NULL) leased,
            LATERAL (
                SELECT tenant_id, session_id, ready_at FROM journals
                WHERE tenant_id = id AND ready_at IS NOT NULL AND (has_sandbox OR NOT needs_sandbox)
                ORDER BY ready_at LIMIT greatest(0, least(most, tenant_cap - held))
            ) ready
        ORDER BY held + row_number() OVER (PARTITION BY id ORDER BY ready.ready_at), ready.ready_at
        LIMIT most
    ), picked AS MATERIALIZED (
        SELECT free.* FROM chosen, LATERAL (
            SELECT tenant_id, session_id FROM journals
            WHERE (tenant_id, session_id) = (chosen.tenant_id, chosen.session_id) AND worker IS NULL
            FOR NO KEY UPDATE SKIP LOCKED
        ) free
    )
    UPDATE journals j
    SET worker = claimant, lease_epoch = j.lease_epoch + 1, lease_until = clock_timestamp() + lease, ready_at = NULL
    FROM picked WHERE (j.tenant_id, j.session_id) = (picked.tenant_id, picked.session_id)
    RETURNING j.tenant_id, j.session_id, j.lease_epoch;
END $$;

-- As with notices, a tenant with many in hand gets no more.
CREATE FUNCTION claim_inquiries(most integer, has_sandbox boolean) RETURNS SETOF inquiries
    LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    WITH due AS MATERIALIZED (
        SELECT tenant_id, kind, subject FROM inquiries
        WHERE due_at <= now() AND claimed_until < now() AND (has_sandbox OR NOT needs_sandbox) AND tenant_id NOT IN (
            SELECT tenant_id FROM inquiries WHERE due_at <= now() AND claimed_until > now() GROUP BY 1 HAVING count(*) >= 32)
        ORDER BY due_at LIMIT most FOR UPDATE SKIP LOCKED)
    UPDATE inquiries i SET claimed_until = now() + interval '45 seconds' FROM due
    WHERE (i.tenant_id, i.kind, i.subject) = (due.tenant_id, due.kind, due.subject) RETURNING i.*
$$;

REVOKE ALL ON FUNCTION claim_work, claim_inquiries FROM PUBLIC;
GRANT EXECUTE ON FUNCTION claim_work, claim_inquiries TO remit_worker;

GRANT UPDATE (needs_sandbox) ON journals TO remit_api;
GRANT SELECT, DELETE ON workspaces TO remit_api;
GRANT SELECT ON workspace_nodes, workspace_chunks TO remit_api;
GRANT SELECT, INSERT, UPDATE, DELETE ON workspaces, workspace_nodes, workspace_chunks TO remit_worker;
GRANT SELECT, INSERT, UPDATE (session_id), DELETE ON files TO remit_api;
GRANT SELECT, INSERT, UPDATE (seq) ON files TO remit_worker;
GRANT SELECT, UPDATE ON mcp_tools TO remit_api;
GRANT SELECT, INSERT, UPDATE, DELETE ON mcp_tools TO remit_worker;
GRANT UPDATE (access_epoch, catalog_version) ON tenants TO remit_worker;
GRANT SELECT, INSERT, UPDATE, DELETE ON inquiries TO remit_api;
GRANT SELECT, UPDATE ON inquiries TO remit_worker;
GRANT SELECT (terms) ON credentials TO remit_api;
GRANT SELECT (tenant_id, name, holder, updated_at), INSERT, UPDATE, DELETE ON held_secrets TO remit_api;
GRANT SELECT, UPDATE, DELETE ON held_secrets TO remit_worker;
