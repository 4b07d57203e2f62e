-- Waits for a model's lock, and makes sure that the transaction sees the last holder's work.
--
-- While this block runs it has a snapshot, and CREATE INDEX CONCURRENTLY waits for each transaction
-- that it finds with one. So the relay does the waiting if it can. The block fails with DG010, and is
-- then sent by itself as a poll, which answers with the notice DG010 while the lock is still held.
-- The message is the wait's state, which the relay passes back. Only a wait that may be part of a
-- deadlock stays in the server's queue, where the server can find that.
--
-- args: null, and then the constants below in their order.
DECLARE
    key CONSTANT bigint := args[2];
    pooled CONSTANT boolean := args[3] <> pg_backend_pid()::text;
    namespace CONSTANT pg_catalog.oid := (SELECT oid FROM pg_namespace WHERE nspname = args[4]::name);
    label CONSTANT pg_catalog.text := args[4] || '.' || args[5];
    must_exist CONSTANT boolean := args[6];
    reads_rows CONSTANT boolean := args[7];
    -- What note_marks.sql and check_staging.sql found, if the model has staged its rows without this lock.
    -- The relay does not have the marks yet if that was in the same message.
    marks CONSTANT pg_catalog.text[] := string_to_array(
        args[8] || ',' || COALESCE(current_setting('ddlgate.marks', true), ''), ',');
    may_restart CONSTANT boolean := args[9];
    in_block CONSTANT boolean := args[10];
    wait_limit CONSTANT interval := NULLIF(args[11]::bigint, 0) * interval '1 ms';
    -- Null if the statement is itself a drop.
    backup CONSTANT pg_catalog.name := args[12] || '__dbt_backup';
    may_poll CONSTANT boolean := args[13];
    is_poll CONSTANT boolean := args[14];
    state CONSTANT pg_catalog.jsonb := args[15];
    may_stage_again CONSTANT boolean := args[16];

    -- A swap, or a poll, that waits outside the queue shows whom for by a shared lock on (edge, pid).
    swap_edge CONSTANT int := 1684302951;
    poll_edge CONSTANT int := 1684302957;
    keeps_snapshot CONSTANT boolean := current_setting('transaction_isolation') NOT LIKE 'read %';
    began CONSTANT timestamp with time zone :=
        COALESCE(to_timestamp((state ->> 'began')::float8), clock_timestamp());
    report_at timestamp with time zone := COALESCE(to_timestamp((state ->> 'report_at')::float8), began);
    deadline timestamp with time zone;
    held boolean;
    waited boolean := state IS NOT NULL;
    holder pg_catalog.jsonb := state;
    described pg_catalog.text;
    mark pg_catalog.text;
    writer pg_catalog.xid;
BEGIN
    SELECT oid INTO target FROM pg_class
    WHERE relname = args[5]::name AND relnamespace = namespace AND pg_has_role(relowner, 'USAGE');
    -- A source may have the model's name.
    EXIT body WHEN must_exist AND target IS NULL;

    IF pooled AND NOT in_block THEN
        IF NOT must_exist AND backup IS NOT NULL THEN
            reports := reports || jsonb_build_object('event', 'rewrite_skipped', 'table', label, 'reason',
                'behind a pooler a lock ends with its transaction, so under autocommit model-lock stands back');
        END IF;
        EXIT body;
    END IF;

    held := CASE WHEN pooled THEN pg_try_advisory_xact_lock(key) ELSE pg_try_advisory_lock(key) END;
    WHILE NOT held LOOP
        IF may_poll AND NOT is_poll THEN
            RAISE SQLSTATE 'DG010' USING MESSAGE = jsonb_build_object('began', extract(epoch FROM began));
        END IF;
        waited := true;
        PERFORM pg_stat_clear_snapshot();
        SELECT jsonb_strip_nulls(jsonb_build_object('holder_pid', pid, 'holder_role', usename,
                'holder_application', NULLIF(application_name, ''),
                'holder_age_ms', (1000 * extract(epoch FROM clock_timestamp()
                    - CASE WHEN pooled THEN xact_start ELSE COALESCE(xact_start, backend_start) END))::bigint))
        INTO holder FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
        WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND key = classid::bigint << 32 | objid::bigint
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database());
        described := concat('the build of ', label, ' by pid ' || (holder ->> 'holder_pid'),
            ', running for ' || (holder ->> 'holder_age_ms')::bigint / 1000 || ' s');

        IF clock_timestamp() >= began + wait_limit THEN
            RAISE lock_not_available USING MESSAGE = format(
                'ddlgate: gave up after %s s (--build-wait-limit) of waiting for %s',
                args[11]::float8 / 1000, described);
        END IF;
        IF clock_timestamp() >= report_at THEN
            IF report_at > began THEN
                RAISE INFO USING ERRCODE = 'DG005', MESSAGE = 'this model is waiting for ' || described;
            END IF;
            report_at := clock_timestamp() + interval '30 s';
            item := COALESCE(holder, '{}') || jsonb_build_object('event', 'model_waiting', 'when', 'now',
                'table', label, 'waited_ms', (1000 * extract(epoch FROM clock_timestamp() - began))::bigint);
        ELSE
            -- A backend learns that its client has gone only by writing to it.
            item := '{}';
        END IF;
        @raise

        -- Under autocommit no edge outlasts the poll, so a session that has another lock must queue.
        -- A transaction that begins anew for each poll is in the way of no index for long.
        IF is_poll AND (in_block OR NOT EXISTS (
                SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()))
            AND pg_backend_pid() NOT IN (
                WITH RECURSIVE locks AS MATERIALIZED (SELECT * FROM pg_locks),
                chain (pid) AS (
                    SELECT (holder ->> 'holder_pid')::int
                    UNION
                    SELECT unnest(pg_blocking_pids(pid) || ARRAY(
                        SELECT objid::int FROM locks WHERE pid = chain.pid AND locktype = 'advisory'
                            AND objsubid = 2 AND classid IN (swap_edge, poll_edge)))
                    FROM chain WHERE in_block AND NOT may_restart
                        OR pid NOT IN (SELECT pid FROM locks WHERE locktype = 'virtualxid' AND NOT granted))
                SELECT pid FROM chain WHERE pid IS NOT NULL)
        THEN
            PERFORM pg_try_advisory_xact_lock_shared(poll_edge, (holder ->> 'holder_pid')::int);
            RAISE INFO SQLSTATE 'DG010' USING MESSAGE = jsonb_build_object('began', extract(epoch FROM began),
                'report_at', extract(epoch FROM report_at), 'holder_pid', holder -> 'holder_pid');
            EXIT;
        END IF;

        -- Each wait is long enough for the server to look for a deadlock. It is for a transaction's
        -- lock, which a timeout cannot leave held, and which is then exchanged for the session's.
        deadline := LEAST(began + wait_limit,
            clock_timestamp() + current_setting('deadlock_timeout')::interval + interval '200 ms');
        BEGIN
            @tries_deadline
            PERFORM pg_advisory_xact_lock(key);
            held := pooled OR pg_try_advisory_lock(key);
            IF NOT pooled THEN
                RAISE lock_not_available;
            END IF;
        EXCEPTION WHEN lock_not_available THEN
        END;
    END LOOP;
    EXIT body WHEN is_poll;

    IF pooled AND NOT keeps_snapshot THEN
        -- The last holder's lock has ended with its commit, and it is about to drop its backup.
        deadline := clock_timestamp() + interval '10 s';
        WHILE clock_timestamp() < deadline
            AND EXISTS (SELECT FROM pg_class WHERE relname = backup AND relnamespace = namespace)
        LOOP
            PERFORM pg_sleep(0.02);
        END LOOP;
    END IF;
    IF waited THEN
        item := jsonb_build_object('event', 'model_waited', 'when', 'now', 'table', label,
            'holder_pid', holder -> 'holder_pid',
            'waited_ms', (1000 * extract(epoch FROM clock_timestamp() - began))::bigint);
        @raise
    END IF;
    EXIT body WHEN NOT keeps_snapshot AND marks IS NULL;

    -- Each build leaves a new version of this row, by its swap or by mark_build.sql. An older snapshot
    -- sees a version that a committed transaction has ended.
    SELECT xmin, xmax, typrelid INTO mark, writer, target FROM pg_type
    WHERE typname = args[5]::name AND typnamespace = namespace;
    IF keeps_snapshot AND (reads_rows OR may_restart) AND (waited OR @xid_status = 'committed') THEN
        RAISE serialization_failure USING MESSAGE = format(
            'ddlgate: another job has built %s since this transaction took its snapshot; run the model again',
            label);
    END IF;
    IF mark IS NOT NULL AND mark <> ALL (marks) THEN
        -- A query that has written another table may have consumed its rows, as from a queue.
        IF may_stage_again AND NOT @has_written THEN
            RAISE SQLSTATE 'DG011';
        END IF;
        -- Rows that do not depend on the model's table are still the right ones.
        IF 'read ' || namespace = ANY (marks)
            OR EXISTS (SELECT FROM pg_locks WHERE pid = pg_backend_pid() AND relation = target)
        THEN
            RAISE serialization_failure USING MESSAGE = format(
                'ddlgate: another job has built %s since this one staged its rows; run the model again', label);
        END IF;
    END IF;
END;
