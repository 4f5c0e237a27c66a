-- no-transaction
CREATE INDEX CONCURRENTLY IF NOT EXISTS open_subagents ON runs (tenant_id) WHERE ended_seq IS NULL AND parents IS NOT NULL;
