-- Takes the locks of a GRANT on the schemas whose oids are in namespaces, or on all of their tables.
--
-- A transaction that shares a schema's lock must not wait to have it alone, since two of them would
-- deadlock. Nor must one for which a sharer's swap is waiting. These only take turns with each other.
DECLARE
    schema_class CONSTANT int := 1684302952;
    swap_edge CONSTANT int := 1684302951;
    namespace pg_catalog.oid;
    asked timestamp with time zone;
    turn pg_catalog.record;
BEGIN
    <<schemas>> FOREACH namespace IN ARRAY namespaces LOOP
        CONTINUE WHEN pg_try_advisory_xact_lock(schema_class, namespace::int);
        asked := clock_timestamp();
        LOOP
            IF EXISTS (
                SELECT FROM pg_locks
                WHERE locktype = 'advisory' AND objsubid = 2 AND granted AND (
                    classid = schema_class AND objid = namespace AND mode = 'ShareLock'
                        AND pg_backend_pid() = ANY (pid || pg_blocking_pids(pid))
                    OR classid = swap_edge AND objid = pg_backend_pid()))
            THEN
                ignored := set_config('lock_timeout', client_timeout, true);
                FOR turn IN SELECT 2 AS class, namespace::int AS key, false AS shared,
                    namespace::regnamespace AS object
                @take_turns
                CONTINUE schemas;
            END IF;
            BEGIN
                -- The waits grow, so that in the end the server finds any other deadlock.
                ignored := set_config('lock_timeout',
                    (100 + 500 * extract(epoch FROM clock_timestamp() - asked))::int::text, true);
                PERFORM pg_advisory_xact_lock(schema_class, namespace::int);
                EXIT;
            EXCEPTION WHEN lock_not_available THEN
                IF clock_timestamp() > asked + NULLIF(client_timeout::interval, '0') THEN
                    RAISE;
                END IF;
            END;
        END LOOP;
        reports := reports || jsonb_build_object('event', 'catalog_waited', 'object', namespace::regnamespace,
            'waited_ms', (1000 * extract(epoch FROM clock_timestamp() - asked))::bigint);
    END LOOP;
    ignored := set_config('lock_timeout', client_timeout, true);
END;
