-- The DO block around each file in rules/sql/, whose text takes the place of the word body below.
-- A word behind an at sign is replaced by the part of that name, from this folder.
--
-- A body reads args, and target: the relation that args[1] names to the client. It runs with only
-- pg_catalog on the search path, so nothing can shadow what it calls. Only the types of its
-- variables are looked up sooner, and so must be qualified. It leaves early by EXIT body.
--
-- A body speaks to the relay in three ways:
--   It adds {"event": .., ..} to reports. The event is logged when the client's statement has
--   succeeded or, with "when": "commit", when that is committed. raise.sql sends one at once.
--   It raises DG002 to decline, if its action is tentative. The relay undoes the action.
--   It raises DG003 to fail the client's statement with a message of our own.
-- By DG010 a block hands a wait to the relay, and by DG011 it has the model's rows staged again.
-- A notice with the code DG005 goes to the client, to keep it alive during a long wait.
-- Lock errors and cancels fail the client's statement too, which would have met them itself. Any
-- other error undoes the body. A tentative block then declines, and any other logs rewrite_skipped.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    -- A role that may not call these two fails here, which tells the relay that no block will run.
    client_path CONSTANT pg_catalog.text :=
        pg_catalog.set_config('search_path', pg_catalog.current_setting('search_path'), true);
    client_timeout CONSTANT pg_catalog.text := pg_catalog.current_setting('lock_timeout');
    client_planner CONSTANT pg_catalog.text[] := ARRAY[
        pg_catalog.current_setting('jit'), pg_catalog.current_setting('plan_cache_mode'),
        pg_catalog.current_setting('enable_nestloop'), pg_catalog.current_setting('enable_indexscan')];
    args pg_catalog.text[];
    target pg_catalog.regclass;
    reports pg_catalog.jsonb[] := '{}';
    item pg_catalog.jsonb;
    saved pg_catalog.text[];
    setting pg_catalog.text[];
    ignored pg_catalog.text;
BEGIN
    BEGIN
        args := @arguments;
        target := pg_catalog.to_regclass(args[1]);
        -- Each query is planned once, by index, and never compiled.
        ignored := pg_catalog.concat(pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),
            pg_catalog.set_config('jit', 'off', true),
            pg_catalog.set_config('plan_cache_mode', 'force_generic_plan', true),
            pg_catalog.set_config('enable_nestloop', 'on', true),
            pg_catalog.set_config('enable_indexscan', 'on', true));
        <<body>> BEGIN
            @body
        END;
        @unpin_settings
        ignored := concat(set_config('lock_timeout', client_timeout, true),
            set_config('search_path', client_path, true));
    EXCEPTION
        WHEN lock_not_available OR deadlock_detected OR serialization_failure
            OR SQLSTATE 'DG002' OR SQLSTATE 'DG003' OR SQLSTATE 'DG010' OR SQLSTATE 'DG011' THEN RAISE;
        WHEN OTHERS OR assert_failure THEN
            @on_error
            reports := ARRAY[pg_catalog.jsonb_build_object('event', 'rewrite_skipped', 'sqlstate', SQLSTATE)];
    END;
    FOREACH item IN ARRAY reports LOOP
        @raise
    END LOOP;
END
$ddlgate$
