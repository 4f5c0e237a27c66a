-- A journal's commit as one call, so that it takes one round trip, and many sessions' commits can share one.
-- These functions run as their caller, under row-level security. `libs/store/src/journal/rows.rs` has the same types.

CREATE TYPE new_entry AS (
    seq             bigint,
    run_id          uuid,
    at              timestamptz,
    kind            text,
    sources         text[],
    untrusted       boolean,
    origin_sessions uuid[],
    origin_authors  uuid[],
    envelope        bytea,
    salt            bytea,
    body            bytea,
    -- The text of an input or an answer, for search.
    searched        text,
    record_id       uuid,
    record          bytea
);

-- What is null stays as it is.
CREATE TYPE run_change AS (
    id            uuid,
    status        text,
    agent_version integer,
    input_tokens  bigint,
    output_tokens bigint,
    sources       text[],
    untrusted     boolean,
    ended_seq     bigint,
    -- Webhooks are to be told of its end.
    is_news       boolean
);

CREATE TYPE new_charge AS (
    day             date,
    run_id          uuid,
    model           text,
    meters          text[],
    principal       uuid,
    agent           text,
    scope           text,
    input_tokens    bigint,
    output_tokens   bigint,
    money           bigint,
    steps           bigint,
    reserved_tokens bigint,
    reserved_money  bigint,
    reserved_steps  bigint
);

CREATE TYPE new_turn AS (
    session_id   uuid,
    lease_epoch  bigint,
    head         bigint,
    -- Null for a turn of results alone, which neither the epoch nor new mail may refuse.
    access_epoch bigint,
    mail_seen    bigint,
    clears_mail  boolean,
    -- Null gives the lease back.
    lease_micros bigint,
    wake_at      timestamptz,
    entries      new_entry[],
    runs         run_change[],
    charges      new_charge[]
);

-- Says of each turn whether it passed the fences. Nothing is written of one that did not. The caller holds the access
-- epoch's lock, shared. Each row is found by its whole key, so no plan depends on how large a table was when it was made.
CREATE FUNCTION append_turns(turns new_turn[]) RETURNS boolean[]
    LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    epoch  bigint := (SELECT access_epoch FROM tenants);
    passed boolean[] := '{}';
    turn   new_turn;
    run    run_change;
BEGIN
    FOREACH turn IN ARRAY turns LOOP
        -- The fence is one expression, or the planner could take the index of leased journals for the key's.
        -- `now()` is when the transaction began. If it has waited for a lock, a renewal may have gone further since.
        UPDATE journals SET head = head + cardinality(turn.entries), wake_at = turn.wake_at,
            worker = CASE WHEN turn.lease_micros IS NOT NULL THEN worker END,
            lease_until = CASE WHEN turn.lease_micros IS NOT NULL
                THEN greatest(lease_until, now() + turn.lease_micros * interval '1 microsecond') END
        WHERE session_id = turn.session_id
            AND (lease_epoch = turn.lease_epoch AND head = turn.head AND worker IS NOT NULL) IS TRUE
            AND (turn.access_epoch IS NULL OR (turn.access_epoch = epoch AND inbox_head = turn.mail_seen));
        passed := array_append(passed, FOUND);
        CONTINUE WHEN NOT FOUND;
        IF turn.clears_mail THEN
            DELETE FROM inbox WHERE session_id = turn.session_id AND seq <= turn.mail_seen;
        END IF;
        FOREACH run IN ARRAY turn.runs LOOP
            UPDATE runs SET status = run.status, agent_version = coalesce(run.agent_version, agent_version),
                input_tokens = coalesce(run.input_tokens, input_tokens), output_tokens = coalesce(run.output_tokens, output_tokens),
                sources = coalesce(run.sources, sources), untrusted = coalesce(run.untrusted, untrusted), ended_seq = run.ended_seq
            WHERE id = run.id;
            IF run.is_news THEN
                INSERT INTO notices (webhook_id, event, run_id)
                SELECT id, 'run.ended', run.id
                FROM (SELECT id, events FROM webhooks WHERE run_id IS NULL UNION ALL SELECT id, events FROM webhooks WHERE run_id = run.id) own
                WHERE 'run.ended' = ANY (events);
            END IF;
        END LOOP;
    END LOOP;

    WITH new AS MATERIALIZED (
        SELECT one.session_id, entry.* FROM unnest(turns) WITH ORDINALITY one, unnest(one.entries) entry WHERE passed[one.ordinality]
    ), new_entries AS (
        INSERT INTO entries (session_id, seq, run_id, at, kind, sources, untrusted, origin_sessions, origin_authors, envelope, record_id)
        SELECT session_id, seq, run_id, at, kind, sources, untrusted, origin_sessions, origin_authors, envelope, record_id FROM new
    ), new_payloads AS (
        INSERT INTO payloads (session_id, seq, salt, body, words)
        SELECT session_id, seq, salt, body, to_tsvector('simple', searched) FROM new WHERE body IS NOT NULL
    )
    INSERT INTO outbox (id, record) SELECT record_id, record FROM new WHERE record_id IS NOT NULL;
    RETURN passed;
END $$;

-- Adds to usage, and to the budgets' counters that are open. A counter that is being opened waits for this lock.
CREATE FUNCTION add_charges(charges new_charge[]) RETURNS void
    LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    due record;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hashtext('remit.counters'), hashtext(current_tenant()::text));
    INSERT INTO usage AS u (day, run_id, model, meters, principal, agent, scope,
        input_tokens, output_tokens, money, steps, reserved_tokens, reserved_money, reserved_steps)
    SELECT day, run_id, model, min(meters), principal, agent, scope, sum(input_tokens), sum(output_tokens), sum(money), sum(steps),
        sum(reserved_tokens), sum(reserved_money), sum(reserved_steps)
    FROM unnest(charges) GROUP BY day, run_id, model, principal, agent, scope
    ON CONFLICT (tenant_id, day, run_id, model) DO UPDATE SET input_tokens = u.input_tokens + excluded.input_tokens,
        output_tokens = u.output_tokens + excluded.output_tokens, money = u.money + excluded.money, steps = u.steps + excluded.steps,
        reserved_tokens = u.reserved_tokens + excluded.reserved_tokens, reserved_money = u.reserved_money + excluded.reserved_money,
        reserved_steps = u.reserved_steps + excluded.reserved_steps;
    IF NOT EXISTS (SELECT FROM counters) THEN
        RETURN;
    END IF;
    -- In one order, so that two commits cannot deadlock.
    FOR due IN
        SELECT meter, ends, budget, version, sum(input_tokens + output_tokens) AS tokens, sum(money) AS money, sum(steps) AS steps,
            sum(reserved_tokens) AS reserved_tokens, sum(reserved_money) AS reserved_money, sum(reserved_steps) AS reserved_steps
        FROM unnest(charges) charge, LATERAL (SELECT DISTINCT unnest(charge.meters)) metered (name), LATERAL (
            SELECT meter, ends, budget, version FROM counters WHERE meter = metered.name AND ends > day AND starts <= day OFFSET 0) counter
        GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4
    LOOP
        UPDATE counters SET tokens = tokens + due.tokens, money = money + due.money, steps = steps + due.steps,
            reserved_tokens = reserved_tokens + due.reserved_tokens, reserved_money = reserved_money + due.reserved_money,
            reserved_steps = reserved_steps + due.reserved_steps
        WHERE (meter, ends, budget, version) = (due.meter, due.ends, due.budget, due.version);
    END LOOP;
END $$;

-- A whole transaction, for turns that need nothing else. It gives up soon on any lock, and before another
-- transaction would be taken for deadlocked: each turn then commits by itself, and waits only for its own.
CREATE FUNCTION commit_turns(tenant uuid, epoch_lock bigint, turns new_turn[]) RETURNS boolean[]
    LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET lock_timeout = '250ms' AS $$
DECLARE
    passed  boolean[];
    charged new_charge[];
BEGIN
    PERFORM set_config('remit.tenant', tenant::text, true), pg_advisory_xact_lock_shared(epoch_lock);
    passed := append_turns(turns);
    charged := ARRAY(SELECT unnest(charges) FROM unnest(turns) WITH ORDINALITY WHERE passed[ordinality]);
    IF cardinality(charged) > 0 THEN
        PERFORM add_charges(charged);
    END IF;
    RETURN passed;
END $$;

-- A whole transaction too. Each request, and each delivery on a stream, begins with it.
CREATE FUNCTION read_tenant(tenant uuid) RETURNS SETOF tenants LANGUAGE plpgsql ROWS 1 AS $$
BEGIN
    -- An assignment needs no executor, as PERFORM would.
    tenant := set_config('remit.tenant', tenant::text, true)::uuid;
    RETURN QUERY SELECT * FROM tenants WHERE tenant_id = tenant AND deleted_at IS NULL;
END $$;

REVOKE ALL ON FUNCTION append_turns, add_charges, commit_turns, read_tenant FROM PUBLIC;
GRANT EXECUTE ON FUNCTION read_tenant TO remit_api, remit_worker;
GRANT EXECUTE ON FUNCTION append_turns, add_charges, commit_turns TO remit_worker;
