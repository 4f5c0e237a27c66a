-- no-transaction
-- Gives each table the policy of migration 20. Changing one locks its table, so each commits by itself: holding them all
-- would deadlock with the running services. If this gives way, the next try goes on from there.
DO $$
DECLARE
    isolated regclass;
BEGIN
    FOREACH isolated IN ARRAY ARRAY(SELECT polrelid FROM pg_policy WHERE polname = 'own_tenant' AND polqual::text NOT LIKE '%SUBLINK%') LOOP
        EXECUTE format('ALTER POLICY own_tenant ON %s USING (tenant_id = (SELECT public.current_tenant()))', isolated);
        COMMIT;
    END LOOP;
END $$
