-- The planner looks up `current_tenant()` in the table's statistics. To it, a log that has grown since the last ANALYZE is
-- empty, so any index that starts with the tenant will do, and each record is found by reading them all. It cannot see
-- into a subquery, and so takes each log for one of average size.
ALTER POLICY own_tenant ON audit.records USING (tenant_id = (SELECT public.current_tenant()));
