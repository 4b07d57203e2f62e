-- Runs work. Each item is {"try": [statements], "as": [what to log for each, if anything]}, and its statements
-- are tried until one succeeds. The client's statement needs no lock on an index, so one that is
-- busy is passed over. Only one wait is long: its holder may be waiting for the table, and many
-- would add up to a deadlock.
ignored := set_config('lock_timeout', '100ms', true);
@client_path
FOREACH item IN ARRAY work LOOP
    DECLARE
        choice pg_catalog.record;
        outcome pg_catalog.jsonb;
    BEGIN
        FOR choice IN SELECT * FROM ROWS FROM (
            pg_catalog.jsonb_array_elements_text(pg_catalog.jsonb_extract_path(item, 'try')),
            pg_catalog.jsonb_array_elements_text(pg_catalog.jsonb_extract_path(item, 'as')))
            AS choices (statement, logged)
        LOOP
            BEGIN
                EXECUTE choice.statement;
                outcome := CASE WHEN choice.logged IS NOT NULL
                    THEN pg_catalog.jsonb_build_object('event', 'ran', 'sql', choice.logged) END;
                EXIT;
            EXCEPTION WHEN OTHERS OR assert_failure THEN
                ignored := pg_catalog.set_config('lock_timeout', '1ms', true);
                outcome := pg_catalog.jsonb_build_object('event', 'rewrite_skipped',
                    'sql', COALESCE(choice.logged, choice.statement), 'sqlstate', SQLSTATE);
            END;
        END LOOP;
        IF outcome IS NOT NULL THEN
            reports := pg_catalog.array_append(reports, outcome);
        END IF;
    END;
END LOOP;
@own_path
