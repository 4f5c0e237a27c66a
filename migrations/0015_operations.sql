-- What services report about the installation, and the bound on a tenant's queue.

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

CREATE FUNCTION crowded_tenants(at_least bigint) RETURNS SETOF uuid
    LANGUAGE sql STABLE SECURITY DEFINER SET search_path = public, pg_temp AS $$
    SELECT tenant_id FROM journals WHERE ready_at IS NOT NULL GROUP BY tenant_id HAVING count(*) >= at_least
$$;

REVOKE ALL ON FUNCTION measure_backlog, crowded_tenants FROM PUBLIC;
GRANT EXECUTE ON FUNCTION measure_backlog TO remit_worker;
GRANT EXECUTE ON FUNCTION crowded_tenants TO remit_api;
