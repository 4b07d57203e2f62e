-- args: the table that dbt has built.
DECLARE
    began CONSTANT timestamp with time zone := clock_timestamp();
    statement CONSTANT pg_catalog.text := 'ANALYZE ' || target;
BEGIN
    -- Statistics of an empty table would mislead the planner once rows arrive.
    EXIT body WHEN COALESCE(pg_relation_size(target), 0) = 0;
    -- The model waits for this, so it does not pause as the role's VACUUMs may.
    saved := ARRAY[['vacuum_cost_delay', current_setting('vacuum_cost_delay')]];
    ignored := set_config('vacuum_cost_delay', '0', true);
    @run_statement
    reports := ARRAY[jsonb_build_object('event', 'analyzed', 'when', 'commit',
        'table', regexp_replace(target::text, '__dbt_tmp("?)$', chr(92) || '1'),
        'ran_ms', (1000 * extract(epoch FROM clock_timestamp() - began))::bigint)];
EXCEPTION WHEN OTHERS OR query_canceled THEN
    -- A cancel request is meant for the client's statement. A timeout is the ANALYZE's own.
    IF SQLSTATE = '57014' AND (clock_timestamp() - began + interval '50 ms'
        >= NULLIF(current_setting('statement_timeout')::interval, '0')) IS NOT TRUE
    THEN
        RAISE;
    END IF;
    reports := ARRAY[jsonb_build_object('event', 'rewrite_skipped', 'sql', statement, 'sqlstate', SQLSTATE)];
END;
