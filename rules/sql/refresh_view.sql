-- Refreshes a materialized view, as dbt would have done had its indexes matched the config.
-- args: the materialized view.
DECLARE
    statement CONSTANT pg_catalog.text := format('REFRESH MATERIALIZED VIEW %s', target);
BEGIN
    EXIT body WHEN NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relkind = 'm');
    @unpin_settings
    @run_statement
    reports := ARRAY[jsonb_build_object('event', 'refreshed', 'when', 'commit', 'table', target::text)];
END;
