-- Snapshots, sub-agents, memories, skills, schedules and the sources of events.

-- A sub-agent's session is `forked_from` its parent's at 0, and has no audience of its own. Its brief is JSON.
ALTER TABLE sessions ADD model text, ADD brief text;
-- For a sub-agent's run: those above it.
ALTER TABLE runs ADD parents uuid[];

-- A cache of a journal's state as of `seq`, which only the build that wrote it can read.
CREATE TABLE snapshots (
    tenant_id  uuid NOT NULL,
    session_id uuid NOT NULL,
    seq        bigint NOT NULL,
    format     text NOT NULL,
    state      bytea NOT NULL,
    PRIMARY KEY (tenant_id, session_id)
);

-- One row for each version. Stamps are in the order of their time.
CREATE TABLE memories (
    tenant_id       uuid NOT NULL REFERENCES tenants,
    stamp           uuid NOT NULL,
    id              uuid NOT NULL,
    -- The source that it is saved to, which is also in its label.
    home            text NOT NULL,
    kind            text NOT NULL,
    text            text NOT NULL,
    words           tsvector NOT NULL GENERATED ALWAYS AS (to_tsvector('english', text)) STORED,
    sources         text[] NOT NULL CHECK (cardinality(sources) > 0),
    untrusted       boolean NOT NULL,
    origin_sessions uuid[] NOT NULL,
    origin_authors  uuid[] NOT NULL,
    -- One of its sources is a session.
    is_bound        boolean NOT NULL,
    saved_by        uuid NOT NULL,
    saved_in        uuid,
    saved_at        timestamptz NOT NULL DEFAULT now(),
    -- Nobody is given it. It is deleted once no hold covers it.
    forgotten       boolean NOT NULL DEFAULT false,
    embedded_by     text,
    embedding       real[],
    PRIMARY KEY (tenant_id, stamp)
);
CREATE INDEX memories_by_home ON memories (tenant_id, home);
CREATE INDEX memories_by_id ON memories (tenant_id, id);
CREATE INDEX bound_memories ON memories (tenant_id) WHERE is_bound;

CREATE TABLE skills (
    tenant_id   uuid NOT NULL REFERENCES tenants,
    scope       text NOT NULL,
    name        text NOT NULL,
    version     integer NOT NULL,
    status      text NOT NULL,
    description text NOT NULL,
    paths       text[] NOT NULL,
    bodies      bytea[] NOT NULL,
    created_by  uuid NOT NULL,
    created_at  timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, scope, name, version)
);
CREATE UNIQUE INDEX current_skills ON skills (tenant_id, scope, name) WHERE status = 'current';

CREATE TABLE schedules (
    tenant_id       uuid NOT NULL,
    id              uuid NOT NULL,
    session_id      uuid NOT NULL,
    -- JSON, both: what it waits for; and its owner, followed by those who steered the run that set it.
    trigger         text NOT NULL,
    actors          text NOT NULL,
    message         text NOT NULL,
    sources         text[] NOT NULL CHECK (cardinality(sources) > 0),
    untrusted       boolean NOT NULL,
    origin_sessions uuid[] NOT NULL,
    origin_authors  uuid[] NOT NULL,
    next_at         timestamptz,
    -- For an event: the SHA-256 of its source and topic.
    listens_to      bytea,
    paused          text,
    last_run        uuid,
    failures        integer NOT NULL DEFAULT 0,
    claimed_until   timestamptz NOT NULL DEFAULT 'epoch',
    created_at      timestamptz NOT NULL DEFAULT now(),
    -- When a person or an app last asked, and how many schedules have each set the next since. Its runs get both.
    asked_at        timestamptz NOT NULL,
    generation      integer NOT NULL,
    -- It is paused and hidden, and goes once no legal hold covers it.
    deleted         boolean NOT NULL DEFAULT false,
    PRIMARY KEY (tenant_id, id),
    FOREIGN KEY (tenant_id, session_id) REFERENCES sessions
);
ALTER TABLE runs ADD asked_at timestamptz, ADD generation integer;
GRANT UPDATE (asked_at, generation) ON runs TO remit_api, remit_worker;
CREATE INDEX schedules_by_session ON schedules (tenant_id, session_id);
CREATE INDEX due_schedules ON schedules (greatest(next_at, claimed_until)) WHERE next_at IS NOT NULL AND paused IS NULL;
CREATE INDEX listening_schedules ON schedules (tenant_id, listens_to) WHERE listens_to IS NOT NULL;

CREATE TABLE event_sources (
    tenant_id  uuid NOT NULL REFERENCES tenants,
    name       text NOT NULL,
    scope      text NOT NULL,
    sealed     bytea NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, name)
);

-- So that an event which is sent again resumes no session twice.
CREATE TABLE received_events (
    tenant_id   uuid NOT NULL,
    schedule_id uuid NOT NULL,
    id_hash     bytea NOT NULL,
    received_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (tenant_id, schedule_id, id_hash),
    FOREIGN KEY (tenant_id, schedule_id) REFERENCES schedules ON DELETE CASCADE
);

CALL isolate_tenants('snapshots');
CALL isolate_tenants('memories');
CALL isolate_tenants('skills');
CALL isolate_tenants('schedules');
CALL isolate_tenants('event_sources');
CALL isolate_tenants('received_events');
CREATE POLICY across_tenants ON schedules TO CURRENT_USER USING (true);

-- A claim only keeps workers out of each other's way. It is the firing's own transaction that makes it happen once.
CREATE FUNCTION claim_schedules(most integer) RETURNS TABLE (tenant_id uuid, id uuid)
    LANGUAGE sql SECURITY DEFINER SET search_path = public, pg_temp AS $$
    -- Tenants take turns among the 10,000 that have been due the longest.
    WITH oldest AS (
        SELECT tenant_id, id, greatest(next_at, claimed_until) AS since FROM schedules
        WHERE next_at IS NOT NULL AND paused IS NULL AND greatest(next_at, claimed_until) <= now() ORDER BY since LIMIT 10000
    ), chosen AS MATERIALIZED (
        SELECT tenant_id, id FROM oldest ORDER BY row_number() OVER (PARTITION BY tenant_id ORDER BY since), since LIMIT most
    ), due AS MATERIALIZED (
        SELECT tenant_id, id FROM schedules JOIN chosen USING (tenant_id, id) WHERE claimed_until <= now() FOR UPDATE OF schedules SKIP LOCKED)
    UPDATE schedules s SET claimed_until = now() + interval '10 seconds' FROM due
    WHERE (s.tenant_id, s.id) = (due.tenant_id, due.id) RETURNING s.tenant_id, s.id
$$;
REVOKE ALL ON FUNCTION claim_schedules FROM PUBLIC;
GRANT EXECUTE ON FUNCTION claim_schedules TO remit_worker;

GRANT UPDATE (model) ON sessions TO remit_api;
-- A worker starts sub-agents, and the runs of schedules.
GRANT INSERT ON sessions, journals, runs TO remit_worker;
GRANT SELECT (tenant_id, session_id), DELETE ON snapshots TO remit_api;
GRANT SELECT, INSERT, UPDATE ON snapshots TO remit_worker;
GRANT SELECT, INSERT, DELETE ON memories TO remit_api;
GRANT SELECT, INSERT, UPDATE (forgotten, embedded_by, embedding) ON memories TO remit_worker;
GRANT SELECT, INSERT, UPDATE (status), DELETE ON skills TO remit_api;
GRANT SELECT ON skills TO remit_worker;
GRANT SELECT, INSERT, UPDATE, DELETE ON schedules TO remit_api, remit_worker;
GRANT SELECT, INSERT, UPDATE, DELETE ON event_sources TO remit_api;
GRANT SELECT (tenant_id, name, scope, updated_at) ON event_sources TO remit_worker;
GRANT SELECT, INSERT, DELETE ON received_events TO remit_api;
-- An event can find that its schedule must be paused.
GRANT INSERT ON notices TO remit_api;
