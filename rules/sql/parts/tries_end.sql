-- Waits outside the lock queue until the transactions that were in the way have ended. The next
-- attempt is then twice as patient, and so outlasts readers that always overlap.
        DECLARE
            -- A swap that waits here shows whom for, by a shared advisory lock on (edge, pid).
            edge CONSTANT int := 1684302951;
            blockers pg_catalog.text[];
            pids int[];
            vacuumed pg_catalog.oid;
        BEGIN
            LOOP
                SELECT array_agg(DISTINCT virtualtransaction), array_agg(DISTINCT pid),
                    min(relation) FILTER (WHERE mode = 'ShareUpdateExclusiveLock')
                INTO blockers, pids, vacuumed
                FROM @other_locks l
                WHERE (relation = ANY (contested) AND @conflicts
                        OR relation = ANY (beneath) AND mode = 'AccessExclusiveLock')
                    AND (blockers IS NULL OR virtualtransaction = ANY (blockers));
                EXIT WHEN blockers IS NULL OR clock_timestamp() >= give_up;

                IF clock_timestamp() >= report_at THEN
                    report_at := clock_timestamp() + interval '30 s';
                    PERFORM pg_stat_clear_snapshot();
                    item := jsonb_build_object('event', 'swap_waiting', 'when', 'now', 'table', label,
                        'waited_ms', (1000 * extract(epoch FROM clock_timestamp() - began))::bigint,
                        'blockers', ARRAY(
                            SELECT jsonb_strip_nulls(jsonb_build_object('pid', pid, 'role', usename,
                                'application', NULLIF(application_name, ''), 'age_ms',
                                (1000 * extract(epoch FROM clock_timestamp() - xact_start))::bigint))
                            FROM pg_stat_activity WHERE pid = ANY (pids)
                            ORDER BY xact_start, pid LIMIT 20));
                    @raise
                END IF;

                -- The server finds a deadlock only if all who take part are in its queues.
                IF clock_timestamp() > began + current_setting('deadlock_timeout')::interval THEN
                    queued := pg_backend_pid() IN (
                        WITH RECURSIVE outside (waiter, blocker) AS MATERIALIZED (
                            SELECT pid, objid::int FROM pg_locks
                            WHERE locktype = 'advisory' AND objsubid = 2 AND classid = edge),
                        chain (pid) AS (
                            SELECT unnest(pids)
                            UNION
                            SELECT unnest(pg_blocking_pids(pid)
                                || ARRAY(SELECT blocker FROM outside WHERE waiter = pid))
                            FROM chain)
                        SELECT pid FROM chain WHERE pid IS NOT NULL);
                    EXIT WHEN queued;
                END IF;

                BEGIN
                    PERFORM pg_try_advisory_xact_lock_shared(edge, pid) FROM unnest(pids) AS pid;
                    PERFORM pg_sleep(LEAST(0.2, 0.002 + extract(epoch FROM clock_timestamp() - began) / 20));
                    -- Autovacuum gives way only to a request that has queued for deadlock_timeout.
                    -- A request in this mode holds up no reader or writer.
                    IF vacuumed IS NOT NULL THEN
                        DECLARE
                            exclusive CONSTANT boolean := false;
                        BEGIN
                            deadline := LEAST(give_up, GREATEST(report_at, clock_timestamp()
                                + 2 * current_setting('deadlock_timeout')::interval));
                            @tries_deadline
                            EXECUTE (SELECT @lock_statement FROM pg_class c WHERE oid = vacuumed);
                        END;
                    END IF;
                    RAISE SQLSTATE 'DG004';
                EXCEPTION
                    WHEN deadlock_detected THEN RAISE;
                    WHEN OTHERS THEN
                END;
            END LOOP;
        END;
        -- More patience does not help against a reader that is itself waiting for the attempt.
        IF NOT crossed THEN
            patience := 2 * patience;
        END IF;
        queued := queued OR patience > interval '1 hour';
    END LOOP;
END;
