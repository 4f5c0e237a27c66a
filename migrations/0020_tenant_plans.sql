-- The planner looks up `current_tenant()` in a table's statistics. To it, a tenant that has grown since the last ANALYZE
-- has no rows, so any index that starts with the tenant will do, and one row is found by reading them all. It cannot see
-- into a subquery, and so takes each tenant for one of average size. A subquery is also worked out once, not for each row.
CREATE OR REPLACE PROCEDURE isolate_tenants(tenant_table regclass) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('ALTER TABLE %s ALTER tenant_id SET DEFAULT public.current_tenant()', tenant_table);
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY', tenant_table);
    EXECUTE format('CREATE POLICY own_tenant ON %s USING (tenant_id = (SELECT public.current_tenant()))', tenant_table);
END $$;
