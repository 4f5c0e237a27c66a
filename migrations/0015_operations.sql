-- What services report about the installation, and what keeps one tenant's backlog from another.

-- A service waits for the schema that it needs.
GRANT SELECT (version, success) ON _sqlx_migrations TO remit_api, remit_worker, remit_audit;

-- A session that was taken from a worker has the time 'epoch', which puts it first and says nothing of its wait.
CREATE FUNCTION measure_backlog()
    RETURNS TABLE (sessions bigint, queue_age double precision, records bigint, audit_lag double precision)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT * FROM
        (SELECT count(*), coalesce(date_part('epoch', now() - min(nullif(ready_at, 'epoch'))), 0)
         FROM journals WHERE ready_at IS NOT NULL) queue,
        (SELECT count(*), coalesce(date_part('epoch', now() - min(created_at)), 0) FROM outbox) backlog
$$;

CREATE FUNCTION crowded_tenants(at_least bigint) RETURNS TABLE (tenant uuid, sessions bigint)
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT tenant_id, count(*) FROM journals WHERE ready_at IS NOT NULL GROUP BY tenant_id HAVING count(*) >= at_least
$$;

-- Once the outbox has `at_least` records: the tenants whose own are overdue.
CREATE FUNCTION backlogged_tenants(at_least bigint) RETURNS SETOF uuid
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT DISTINCT tenant_id FROM outbox WHERE (SELECT outbox_holds(at_least)) AND created_at < now() - interval '3 seconds'
$$;

REVOKE ALL ON FUNCTION measure_backlog, crowded_tenants, backlogged_tenants FROM PUBLIC;
GRANT EXECUTE ON FUNCTION measure_backlog, backlogged_tenants TO remit_worker;
GRANT EXECUTE ON FUNCTION crowded_tenants TO remit_api;
