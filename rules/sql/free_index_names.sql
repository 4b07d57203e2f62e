-- args: the table about to be renamed.
DECLARE
    -- The rename of another role's table fails by itself, and a view has no names to free.
    kind CONSTANT pg_catalog."char" := (
        SELECT relkind FROM pg_class WHERE oid = target AND pg_has_role(relowner, 'USAGE'));
    locked CONSTANT pg_catalog.text := target::text;
BEGIN
    -- Renaming an index does not lock its table. A VACUUM could then wait for the index while the
    -- rename waits for the VACUUM. A materialized view cannot be locked, but DROP INDEX does it.
    IF kind IN ('r', 'p') THEN
        BEGIN
            EXECUTE format('LOCK TABLE ONLY %s IN ACCESS EXCLUSIVE MODE', locked);
        -- An owner can revoke this from itself and still rename.
        EXCEPTION WHEN insufficient_privilege THEN
        END;
        -- Another swap may have taken the name while we waited.
        target := to_regclass(locked);
    END IF;

    IF kind IN ('r', 'p', 'm') THEN
        -- DROP INDEX refuses what a constraint or a foreign key needs. On the other three it would
        -- reach into partitions, lock the parent's index, or break replication.
        -- An identity is current and always qualified; relname may be as old as the snapshot.
        work := ARRAY(
            SELECT to_jsonb(array_remove(ARRAY[
                CASE WHEN c.relkind = 'i' AND NOT c.relispartition AND NOT i.indisreplident
                    THEN format('DROP INDEX IF EXISTS %s', o.identity) END,
                format('ALTER INDEX %s RENAME TO ddlgate_%s', o.identity, c.oid)], NULL))
            FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid,
                pg_identify_object(c.tableoid, c.oid, 0) o
            WHERE i.indrelid = target AND c.relname <> 'ddlgate_' || c.oid
                AND o.identity IS NOT NULL
            ORDER BY c.oid
        ) || ARRAY(
            SELECT jsonb_build_array(
                format('ALTER STATISTICS %s RENAME TO ddlgate_%s', o.identity, s.oid))
            FROM pg_statistic_ext s, pg_identify_object(s.tableoid, s.oid, 0) o
            WHERE s.stxrelid = target AND s.stxname <> 'ddlgate_' || s.oid
                AND o.identity IS NOT NULL
            ORDER BY s.oid);
    END IF;
END;
