-- Waits, outside the mutex, for the transactions that keep a VACUUM from its tables.
-- args: null; whether to wait; whether it is VACUUM FULL; how long the VACUUM
-- waits inside the mutex, how long it has been blocked, and how long it may still wait or 0, all in
-- ms; the tables, or none for all.
--
-- Inside the mutex the block does not wait, but fails if the VACUUM would have to.
--
-- Unlike a waiting VACUUM, the block has a snapshot, for which CREATE INDEX CONCURRENTLY waits. So it
-- ends before the server would call that a deadlock, and asks to be sent again. It stays longer only
-- to make autovacuum give way, or to let the server find a true deadlock. VACUUM FULL has such a
-- snapshot itself, and keeps its place in the queue.
DECLARE
    waits CONSTANT boolean := args[2];
    exclusive CONSTANT boolean := args[3];
    ms CONSTANT interval := '1 ms';
    began CONSTANT timestamp with time zone := clock_timestamp();
    give_up CONSTANT timestamp with time zone := LEAST(
        began + NULLIF(client_timeout::interval, '0') - args[5]::bigint * ms,
        began + NULLIF(args[6]::bigint, 0) * ms);
    time_out CONSTANT timestamp with time zone :=
        began + NULLIF(current_setting('statement_timeout')::interval, '0') - args[5]::bigint * ms;
    detection CONSTANT interval := current_setting('deadlock_timeout');
    deadline timestamp with time zone;
    holder int;
    tables pg_catalog.oid[] := '{}';
    name pg_catalog.text;
    busy pg_catalog.oid;
    passed pg_catalog.oid[] := '{}';
BEGIN
    @client_path
    FOREACH name IN ARRAY args[7:] LOOP
        tables := pg_catalog.array_append(tables, pg_catalog.to_regclass(name)::pg_catalog.oid);
    END LOOP;
    @own_path
    tables := tables || ARRAY(SELECT relid::oid FROM unnest(tables) AS root, pg_partition_tree(root));

    LOOP
        SELECT l.relation, l.pid INTO busy, holder
        FROM @other_locks l LEFT JOIN pg_index i ON i.indexrelid = l.relation
            JOIN pg_class c ON c.oid = COALESCE(i.indrelid, l.relation)
        WHERE (c.oid = ANY (tables) OR cardinality(args) = 6 AND c.relkind IN ('r', 'p', 'm'))
            AND (exclusive OR i.indexrelid IS NULL OR l.mode <> 'ShareUpdateExclusiveLock')
            AND @conflicts AND l.relation <> ALL (passed) AND (pg_has_role(c.relowner, 'USAGE')
                OR pg_has_role((SELECT datdba FROM pg_database WHERE oid = l.database), 'USAGE'))
        ORDER BY i.indexrelid NULLS FIRST LIMIT 1;
        IF busy IS NOT NULL AND NOT waits THEN
            RAISE lock_not_available;
        END IF;
        EXIT WHEN busy IS NULL;

        deadline := LEAST(give_up, time_out, CASE WHEN exclusive THEN NULL
            WHEN EXISTS (SELECT FROM pg_stat_activity WHERE pid = holder AND usesysid IS NULL)
                OR pg_backend_pid() IN (
                    WITH RECURSIVE chain (pid) AS (
                        SELECT holder UNION SELECT unnest(pg_blocking_pids(pid)) FROM chain
                        WHERE pid NOT IN (SELECT pid FROM pg_locks
                            WHERE locktype = 'virtualxid' AND NOT granted))
                    SELECT pid FROM chain)
            THEN clock_timestamp() + 2 * detection ELSE began + detection / 2 END);
        BEGIN
            @tries_deadline
            EXECUTE (SELECT @lock_statement FROM pg_class c WHERE oid = busy);
            passed := passed || busy || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = busy);
            RAISE SQLSTATE 'DG004';
        EXCEPTION
            WHEN deadlock_detected THEN RAISE;
            WHEN lock_not_available THEN
                RAISE INFO SQLSTATE 'DG010';
                EXIT;
            WHEN OTHERS THEN
        END;
        -- What the role cannot lock is watched for a while, and then the VACUUM tries again.
        IF busy <> ALL (passed) THEN
            EXIT WHEN clock_timestamp() >= LEAST(give_up, time_out, began + 20 * args[4]::bigint * ms);
            PERFORM pg_sleep(0.05);
        END IF;
    END LOOP;
    IF waits AND clock_timestamp() >= give_up THEN
        RAISE lock_not_available USING MESSAGE = 'canceling statement due to lock timeout';
    ELSIF waits AND clock_timestamp() >= time_out THEN
        RAISE query_canceled USING MESSAGE = 'canceling statement due to statement timeout';
    END IF;
END;
