-- Frees the names that a drop of target would have freed. finish_swap.sql drops it.
FOR statement IN
    SELECT format('ALTER TABLE %s RENAME TO ddlgate_%s', oid::regclass, oid)
    FROM unnest(target::oid || ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = target)) AS oid
LOOP
    @run_statement
END LOOP;
-- Hooks may make these again. What the role may not change, or what others need, goes with target.
FOR statement IN
    SELECT DISTINCT CASE
        WHEN o.type = 'sequence' THEN format('ALTER SEQUENCE %s RENAME TO ddlgate_%s', o.identity, objid)
        WHEN o.type = 'statistics object' THEN format('ALTER STATISTICS %s RENAME TO ddlgate_%s', o.identity, objid)
        WHEN o.type IN ('function', 'procedure') THEN 'DROP ROUTINE ' || o.identity
        WHEN o.type = 'table' THEN 'DROP TABLE ' || o.identity
        WHEN o.type = 'rule' THEN (
            SELECT 'DROP RULE ' || o.identity FROM pg_rewrite
            WHERE oid = objid AND (SELECT relkind FROM pg_class WHERE oid = ev_class) IN ('r', 'p'))
        WHEN o.type = 'table constraint' THEN (
            SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname)
            FROM pg_constraint WHERE oid = objid AND conrelid <> target) END
    FROM pg_depend, pg_identify_object(classid, objid, 0) AS o
    WHERE refclassid IN ('pg_class'::regclass, 'pg_type'::regclass)
        AND refobjid = ANY (ARRAY[target::oid, (SELECT reltype FROM pg_class WHERE oid = target)])
        AND (refclassid = 'pg_class'::regclass) = (refobjid = target)
    UNION ALL
    SELECT format('ALTER TABLE %s DETACH PARTITION %s', inhparent::regclass, target) FROM pg_inherits
    WHERE inhrelid = target AND (SELECT relispartition FROM pg_class WHERE oid = target)
LOOP
    CONTINUE WHEN statement IS NULL;
    BEGIN
        @run_statement
    EXCEPTION WHEN insufficient_privilege OR dependent_objects_still_exist OR invalid_table_definition
        OR undefined_object THEN
    END;
END LOOP;
