-- The DO block around the text of a rule, which takes the place of @body.
--
-- A body reads args, and target: the relation that args[1] names to the client. It runs with only
-- pg_catalog on the search path, so nothing can shadow what it calls; only the types of its
-- variables are looked up sooner. It leaves its results in two arrays of JSON:
--   work:    lists of statements, each tried until one succeeds, on the client's own search
--            path because its event triggers may rely on that;
--   reports: {"event": .., "sql": .., ..}, for the log; with "on_commit", only if that comes.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    client_path CONSTANT pg_catalog.text := pg_catalog.current_setting('search_path');
    client_schema CONSTANT pg_catalog.name := pg_catalog.current_schema();
    args pg_catalog.text[];
    target pg_catalog.regclass;
    work pg_catalog.jsonb[] := '{}';
    reports pg_catalog.jsonb[] := '{}';
    item pg_catalog.jsonb;
    statement pg_catalog.text;
    outcome pg_catalog.jsonb;
BEGIN
    BEGIN
        args := @arguments;
        -- A name that cannot be resolved is the client's statement's to complain about.
        BEGIN
            target := pg_catalog.to_regclass(args[1]);
        EXCEPTION WHEN OTHERS THEN
        END;
        PERFORM pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
        @body
        PERFORM pg_catalog.set_config('search_path', client_path, true);
    EXCEPTION
        -- The client's statement would have waited for the same lock, and must not go on without us.
        WHEN lock_not_available OR deadlock_detected THEN RAISE;
        WHEN OTHERS THEN
            work := '{}';
            reports := ARRAY[pg_catalog.jsonb_build_object(
                'event', 'rewrite_skipped', 'sqlstate', SQLSTATE)];
    END;

    FOREACH item IN ARRAY work LOOP
        FOR statement IN SELECT pg_catalog.jsonb_array_elements_text(item) LOOP
            BEGIN
                EXECUTE statement;
                outcome := pg_catalog.jsonb_build_object('event', 'ran', 'sql', statement);
                EXIT;
            EXCEPTION
                WHEN lock_not_available OR deadlock_detected THEN RAISE;
                WHEN OTHERS OR assert_failure THEN outcome := pg_catalog.jsonb_build_object(
                    'event', 'rewrite_skipped', 'sql', statement, 'sqlstate', SQLSTATE);
            END;
        END LOOP;
        reports := pg_catalog.array_append(reports, outcome);
    END LOOP;

    -- INFO is sent whatever client_min_messages is, and hex whatever the client's encoding can hold.
    FOREACH item IN ARRAY reports LOOP
        RAISE INFO USING ERRCODE = 'DG001', MESSAGE = pg_catalog.encode(pg_catalog.convert_to(
            item::pg_catalog.text,
            CASE WHEN pg_catalog.getdatabaseencoding() OPERATOR(pg_catalog.=) 'SQL_ASCII'
                THEN pg_catalog.getdatabaseencoding() ELSE 'UTF8' END), 'hex');
    END LOOP;
END
$ddlgate$
