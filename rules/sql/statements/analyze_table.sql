-- Analyzes a table that dbt has built. Every table model runs this, so it has no frame, and it calls
-- functions where an operator would take a new backend longer to find. args: the table.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    began CONSTANT pg_catalog.timestamptz := pg_catalog.clock_timestamp();
    client_delay CONSTANT pg_catalog.text := pg_catalog.current_setting('vacuum_cost_delay');
    -- The model waits for this, so it does not pause as the role's VACUUMs may.
    ignored pg_catalog.text := pg_catalog.set_config('vacuum_cost_delay', '0', true);
    target pg_catalog.regclass;
    name pg_catalog.text;
    item pg_catalog.json;
BEGIN
    BEGIN
        target := pg_catalog.to_regclass((@arguments)[1]);
        -- Statistics of an empty table would mislead the planner once rows arrive.
        IF pg_catalog.int84gt(pg_catalog.pg_relation_size(target, 'main'), 0) THEN
            name := (pg_catalog.pg_identify_object(1259, target, 0)).identity;
            EXECUTE pg_catalog.textcat('ANALYZE ', name);
            item := pg_catalog.json_build_object('event', 'analyzed', 'when', 'commit',
                'table', pg_catalog.regexp_replace(name, '__dbt_tmp(?="?$)', ''),
                'ran_ms', pg_catalog.float8mul(1000, pg_catalog.date_part('epoch',
                    pg_catalog.timestamptz_mi(pg_catalog.clock_timestamp(), began)))::bigint);
        END IF;
    EXCEPTION WHEN OTHERS OR query_canceled THEN
        -- A cancel request is meant for the client's statement. A timeout is the ANALYZE's own.
        IF pg_catalog.texteq(SQLSTATE, '57014') AND pg_catalog.current_setting('statement_timeout')::interval
            NOT BETWEEN interval '1 ms' AND pg_catalog.clock_timestamp() - began + interval '50 ms'
        THEN
            RAISE;
        END IF;
        item := pg_catalog.json_build_object('event', 'rewrite_skipped', 'sqlstate', SQLSTATE,
            'sql', pg_catalog.textcat('ANALYZE ', name));
    END;
    ignored := pg_catalog.set_config('vacuum_cost_delay', client_delay, true);
    IF item IS NOT NULL THEN
        @raise
    END IF;
END
$ddlgate$
