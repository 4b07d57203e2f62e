-- Locks a relation that is about to lose its name, with the views and the tables whose policies read
-- it, and notes their definitions in a setting that ends with the transaction.
-- args: the relation; the mode; whether to lock in tries, to keep views and to keep policies; the
-- statement that forced the swap early, or null; the backup of the relation, or null; a table in whose
-- schema the relation must be, or null.
--
-- In the mode "rename" the client's rename follows. In the modes "yield" and "yield here" the client
-- wants the name for something else, and only a kept view gives it up. In the mode "seed" the
-- client drops a table that it will make anew, and the backup is a name that the table may keep
-- beyond the commit.
--
-- If the name is free and the backup exists, a swap's first rename has been committed without its
-- second. The backup is then the relation to be noted.
DECLARE
    yields boolean := args[2] <> 'rename';
    queued boolean := NOT args[3]::boolean;
    keeps_views boolean := args[4];
    keeps_policies CONSTANT boolean := args[5];
    exclusive CONSTANT boolean := true;
    resumes CONSTANT boolean := target IS NULL AND args[2] <> 'seed';
    label pg_catalog.text;
    started CONSTANT timestamp with time zone := clock_timestamp();
    attempted timestamp with time zone;
    missed boolean := false;
    has_dependents boolean;
    views pg_catalog.oid[];
    wanted pg_catalog.oid[];
    held pg_catalog.oid[];
    listed pg_catalog.text[];
    seen pg_catalog.text[];
    early pg_catalog.oid[] := '{}';
    relation_oid pg_catalog.oid;
    note pg_catalog.jsonb;
    statement pg_catalog.text;
BEGIN
    IF resumes THEN
        @client_path
        target := pg_catalog.to_regclass(args[7]);
        @own_path
        EXIT body WHEN target IS NULL OR NULLIF(current_setting('ddlgate.swaps', true), '')::jsonb
            @> jsonb_build_array(jsonb_build_object('old', target::oid));
        yields := false;
    END IF;
    EXIT body WHEN target IS NULL;
    label := target::text;
    EXIT body WHEN NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = target AND relkind IN ('r', 'p', 'v', 'm') AND pg_has_role(relowner, 'USAGE'));
    IF args[2] = 'yield here' THEN
        @client_path
        statement := pg_catalog.current_schema();
        @own_path
        EXIT body WHEN (pg_identify_object('pg_class'::regclass, target, 0)).schema IS DISTINCT FROM quote_ident(statement);
    END IF;
    IF args[8] IS NOT NULL THEN
        @client_path
        relation_oid := pg_catalog.to_regclass(args[8]);
        @own_path
        EXIT body WHEN (SELECT count(DISTINCT relnamespace) > 1 FROM pg_class WHERE oid IN (target, relation_oid));
    END IF;
    IF yields THEN
        EXIT body WHEN NOT @gives_way;
    END IF;

    @tries_begin
        seen := NULL;
        held := NULL;
        -- While a lock is awaited, a view may be made or replaced, or the name may pass to another
        -- relation. So the dependents are listed again under the locks, until the list stands.
        LOOP
            target := to_regclass(label);
            EXIT body WHEN target IS NULL;
            listed := target::oid::text || ARRAY(
                SELECT concat(objid, '@', xmin) FROM pg_depend
                WHERE refclassid = 'pg_class'::regclass AND refobjid = target
                    AND classid IN ('pg_rewrite'::regclass, 'pg_policy'::regclass)
                    AND objid IS DISTINCT FROM (
                        SELECT oid FROM pg_rewrite WHERE ev_class = target AND rulename = '_RETURN')
                ORDER BY 1);
            EXIT WHEN listed = seen;
            has_dependents := cardinality(listed) > 1;
            @choose_locks
            note := jsonb_build_object('old', target::oid, 'name', label, 'yields', yields,
                'role', current_setting('role'));
            IF has_dependents THEN
                @pin_output
                -- Reading a definition locks what it reads, which would stand in another swap's way.
                BEGIN
                    @tries_deadline
                    @note_dependents
                    RAISE SQLSTATE 'DG004';
                EXCEPTION
                    WHEN SQLSTATE 'DG004' THEN
                    -- Until a view is locked, another swap may drop a table that it read a moment ago.
                    WHEN internal_error OR undefined_table THEN
                        IF wanted <@ held THEN
                            RAISE;
                        END IF;
                        listed := '{}';
                END;
            END IF;
            IF seen IS NULL THEN
                deadline := LEAST(give_up, deadline + (clock_timestamp() - attempted));
                attempted := clock_timestamp();
            END IF;
            FOREACH relation_oid IN ARRAY early || wanted LOOP
                CONTINUE WHEN early <> '{}' AND relation_oid <> ALL (wanted);
                BEGIN
                    @tries_deadline
                    EXECUTE COALESCE((SELECT @lock_statement FROM pg_class c WHERE oid = relation_oid), '');
                EXCEPTION
                    WHEN lock_not_available OR deadlock_detected THEN
                        -- A reader that holds this relation and waits for one that is already locked
                        -- takes them in the other order, and so does the next attempt.
                        crossed := EXISTS (SELECT FROM @other_locks l
                            WHERE relation = relation_oid AND pg_backend_pid() = ANY (pg_blocking_pids(pid)));
                        IF crossed THEN
                            early := relation_oid || early;
                        END IF;
                        RAISE;
                    -- What cannot be locked now cannot be re-pointed later, and is reported then.
                    WHEN OTHERS THEN
                END;
            END LOOP;
            seen := listed;
            held := wanted;
        END LOOP;
        IF queued THEN
            attempted := clock_timestamp();
        END IF;
    @tries_missed
        missed := true;
        contested := wanted;
        beneath := ARRAY(
            SELECT d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.classid = r.tableoid AND d.objid = r.oid
            WHERE r.ev_class = ANY (views) AND d.refclassid = 'pg_class'::regclass);
        -- Readers that never pause, and take the locks in both orders, leave no moment to get them all.
        IF cardinality(early) > 40 + cardinality(views) AND keeps_views THEN
            keeps_views := false;
            reports := reports || ARRAY(
                SELECT jsonb_build_object('event', 'view_not_kept', 'when', 'commit', 'table', label,
                    'name', oid::regclass, 'kind', 'view',
                    'reason', 'readers never left it and the table free at one moment',
                    'remedy', 'let queries read the table and its views in one order')
                FROM unnest(views) AS oid);
        END IF;
        queued := queued OR cardinality(early) > 80 + 2 * cardinality(views);
    @tries_end
    ignored := set_config('lock_timeout', client_timeout, true);

    IF yields THEN
        EXIT body WHEN NOT @gives_way;
        @move_aside
        note := note || jsonb_build_object('backup', CASE args[2] WHEN 'seed' THEN args[7] END);
    ELSIF resumes THEN
        -- The definitions must print the relation's own name, so it has that for a moment.
        statement := format('ALTER TABLE %s RENAME TO %I', target,
            (parse_ident(args[1]))[cardinality(parse_ident(args[1]))]);
        @run_statement
        note := note || jsonb_build_object('name', target::text);
        @note_dependents
        statement := format('ALTER TABLE %s RENAME TO %I', target, (parse_ident(label))[2]);
        @run_statement
    END IF;
    IF has_dependents OR yields OR EXISTS (SELECT FROM pg_class WHERE oid = target AND relrowsecurity)
        OR EXISTS (SELECT FROM pg_policy WHERE NOT polpermissive)
    THEN
        ignored := set_config('ddlgate.swaps', (
            COALESCE(NULLIF(current_setting('ddlgate.swaps', true), ''), '[]')::jsonb || note)::text, true);
    END IF;
    EXIT body WHEN resumes;
    reports := reports || jsonb_build_object('event', 'swap_finished', 'when', 'commit', 'table', label,
        'waited_ms', CASE WHEN missed OR queued THEN 1000 * extract(epoch FROM attempted - started) ELSE 0 END::bigint,
        'locked_ms', (1000 * extract(epoch FROM clock_timestamp() - attempted))::bigint, 'forced_by', args[6]);
END;
