-- args: the table about to be renamed; whether its rename follows at once, so that indexes may be
-- dropped and not only moved aside; whether to lock in tries.
DECLARE
    exclusive CONSTANT boolean := args[2];
    queued boolean := NOT args[3]::boolean;
    label CONSTANT pg_catalog.text := target::text;
    attempted timestamp with time zone;
    -- The own names of what was moved aside earlier in this transaction, by oid.
    moved CONSTANT pg_catalog.jsonb :=
        COALESCE(NULLIF(current_setting('ddlgate.moved', true), ''), '{}');
    -- Whether to log the work, and not to come back to it. Each drop makes the server list the table's
    -- indexes again while readers wait, so of a table with many, those moved aside go with the backup.
    -- So do large ones: the server deletes their files between releasing its locks and answering the
    -- COMMIT, and that time would be logged as locked_ms.
    is_final boolean;
    work pg_catalog.jsonb[];
BEGIN
    -- The rename of another role's table fails by itself, and a view has no names to free.
    EXIT body WHEN NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = target AND relkind IN ('r', 'p', 'm') AND pg_has_role(relowner, 'USAGE')
            AND (relhasindex OR EXISTS (SELECT FROM pg_statistic_ext WHERE stxrelid = target)));

    -- A transaction that has locked only an index may want the table next, so it gets a moment to
    -- finish before the table is locked: 2 s, or a third of the statement's time.
    FOR pause IN 1..CASE WHEN moved = '{}' THEN 100 ELSE 0 END LOOP
        EXIT WHEN NOT EXISTS (
            SELECT FROM @other_locks l
            WHERE relation = target OR relation IN (SELECT indexrelid FROM pg_index WHERE indrelid = target)
            GROUP BY virtualtransaction HAVING bool_and(relation <> target));
        EXIT WHEN pause * interval '60 ms' > NULLIF(current_setting('statement_timeout')::interval, '0');
        PERFORM pg_sleep(0.02);
    END LOOP;

    -- Renaming an index does not lock its table. A VACUUM could then wait for the index while the
    -- table's rename waits for the VACUUM.
    @tries_begin
        @tries_deadline
        EXECUTE (SELECT @lock_statement FROM pg_class c WHERE oid = target);
    @tries_missed
        contested := ARRAY[target];
    @tries_end
    -- Another swap may have taken the name during the wait.
    target := to_regclass(label);

    is_final := exclusive OR (
        SELECT count(*) > 16 OR COALESCE(sum(relpages), 0) > 2048
        FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = target);

    -- DROP INDEX refuses what a constraint or a foreign key needs. A unique index still guards the
    -- backup, and any index still serves its views. On the other three kinds the drop would reach
    -- into partitions, lock the parent's index, or break replication.
    -- An identity is current and always qualified; relname may be as old as the snapshot.
    SELECT array_agg(jsonb_build_object(
            'try', array_remove(ARRAY[drop_sql || identity, COALESCE(
                CASE WHEN name <> aside THEN format(rename_sql, identity, aside) END, 'SELECT')], NULL),
            'as', CASE WHEN is_final THEN array_remove(
                ARRAY[drop_sql || own_name, format(rename_sql, own_name, aside)], NULL) ELSE '{}' END)
            ORDER BY classid DESC, oid),
        set_config('ddlgate.moved', (moved || COALESCE(jsonb_object_agg(oid, own_name) FILTER (WHERE NOT is_final), '{}'))::text, true)
    INTO work, ignored
    FROM (
            SELECT c.tableoid, c.oid, c.relname, 'ALTER INDEX %s RENAME TO %s',
                CASE WHEN exclusive AND c.relkind = 'i' AND NOT c.relispartition
                    AND NOT i.indisunique AND NOT i.indisexclusion AND NOT EXISTS (
                        SELECT FROM pg_depend WHERE refclassid = c.tableoid AND refobjid = target
                            AND classid = 'pg_rewrite'::regclass AND deptype = 'n' AND objid NOT IN (
                                SELECT oid FROM pg_rewrite WHERE ev_class = target))
                THEN 'DROP INDEX IF EXISTS ' END
            FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid WHERE i.indrelid = target
            UNION ALL
            SELECT tableoid, oid, stxname, 'ALTER STATISTICS %s RENAME TO %s', NULL
            FROM pg_statistic_ext WHERE stxrelid = target
        ) AS named (classid, oid, name, rename_sql, drop_sql),
        LATERAL (SELECT identity, COALESCE(moved ->> oid::text, identity), 'ddlgate_' || oid
            FROM pg_identify_object(classid, oid, 0)) AS names (identity, own_name, aside)
    WHERE identity IS NOT NULL AND (name <> aside OR moved ? oid::text);
    EXIT body WHEN work IS NULL;
    @run_work
END;
