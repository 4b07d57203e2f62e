-- Changes a column's type as dbt's four statements would, but keeps its indexes, constraints and policies.
-- args: the table; the column; its new type; the name of dbt's interim column.
DECLARE
    number CONSTANT smallint := (
        SELECT attnum FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE attrelid = target AND attname = args[2]::name AND attnum > 0 AND attgenerated = '' AND relkind IN ('r', 'p'));
    label CONSTANT pg_catalog.text := target::text;
    copied boolean := false;
    statement pg_catalog.text;
    rebuilds pg_catalog.text[];
    restrictions pg_catalog.text[];
BEGIN
    IF number IS NULL OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND attname = args[4]::name) THEN
        RAISE SQLSTATE 'DG002';
    END IF;
    EXECUTE format('LOCK TABLE %s', target);

    BEGIN
        -- The views would go with the old column, and no type can change beneath one.
        SELECT concat(string_agg(DISTINCT format('DROP %s IF EXISTS %s CASCADE; ', type, identity), ''),
            format('ALTER TABLE %s ALTER COLUMN %I TYPE %s', target, args[2], args[3]))
        INTO statement
        FROM pg_depend JOIN pg_rewrite r ON r.tableoid = classid AND r.oid = objid AND rulename = '_RETURN',
            pg_identify_object(refclassid, ev_class, 0)
        WHERE refclassid = 'pg_class'::regclass AND refobjid = target AND refobjsubid = number;
        @run_statement
    EXCEPTION
        WHEN lock_not_available OR deadlock_detected OR serialization_failure THEN RAISE;
        WHEN OTHERS THEN copied := true;
    END;

    -- Only dropping the column removes another role's view, or a trigger or a policy that uses it.
    IF copied THEN
        @pin_output
        rebuilds := ARRAY(
            WITH users AS (
                SELECT classid, objid FROM pg_depend
                WHERE refclassid = 'pg_class'::regclass AND refobjid = target AND refobjsubid = number)
            SELECT concat_ws('; ', definition, 'COMMENT ON ' || what || ' ' || identity || ' IS ' || quote_literal(description))
            FROM (
                SELECT 'pg_class'::regclass::oid, indexrelid, 'INDEX', 0, format('CREATE %s INDEX %I ON %s %s',
                    CASE WHEN indisunique THEN 'UNIQUE' END, relname, target, substring(@index_shape, 'USING .*'))
                FROM pg_index JOIN pg_class c ON c.oid = indexrelid
                WHERE (c.tableoid, c.oid) IN (TABLE users) AND indisvalid
                UNION ALL
                SELECT tableoid, oid, 'CONSTRAINT', (contype = 'f')::int,
                    format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
                FROM pg_constraint WHERE (tableoid, oid) IN (TABLE users) AND conparentid = 0
                UNION ALL
                -- Reading another role's policy again could run that role's code.
                SELECT tableoid, oid, 'POLICY', polpermissive::int, @define_policy FROM pg_policy
                WHERE (tableoid, oid) IN (TABLE users)
                    AND (SELECT count(DISTINCT relowner) = 1 FROM pg_class WHERE oid IN (target, polrelid))
            ) AS kept (class, id, what, place, definition)
                CROSS JOIN pg_identify_object(class, id, 0)
                LEFT JOIN pg_description ON objoid = id AND classoid = class
            ORDER BY place, id);
        rebuilds := rebuilds || ARRAY(
            SELECT format('ALTER TABLE %s ALTER COLUMN %I SET NOT NULL', target, attname)
            FROM pg_attribute WHERE attrelid = target AND attnum = number AND attnotnull
            UNION ALL
            SELECT format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s', target, args[2], pg_get_expr(adbin, adrelid))
            FROM pg_attrdef WHERE adrelid = target AND adnum = number);
        restrictions := ARRAY(@doomed
            SELECT polrelid || ' ' || polname FROM doomed JOIN pg_policy p ON (p.tableoid, p.oid) = (classid, objid)
            WHERE NOT polpermissive);

        @unpin_settings
        statement := format('ALTER TABLE %1$s ADD COLUMN %4$I %3$s; UPDATE %1$s SET %4$I = %2$I;'
            || ' ALTER TABLE %1$s DROP COLUMN %2$I CASCADE; ALTER TABLE %1$s RENAME COLUMN %4$I TO %2$I',
            target, args[2], args[3], args[4]);
        -- Rows that are hidden from the UPDATE would lose their values.
        IF (SELECT relforcerowsecurity FROM pg_class WHERE oid = target) THEN
            statement := format('ALTER TABLE %1$s NO FORCE ROW LEVEL SECURITY; %2$s;'
                || ' ALTER TABLE %1$s FORCE ROW LEVEL SECURITY', target, statement);
        END IF;
        @run_statement

        -- What does not fit the new type stays lost, and the audit reports it.
        @pin_output
        FOREACH statement IN ARRAY rebuilds LOOP
            -- Without each restrictive policy, a permissive one would show rows that were hidden.
            CONTINUE WHEN statement ~ '^CREATE POLICY .* AS PERMISSIVE FOR '
                AND NOT restrictions <@ ARRAY(SELECT polrelid || ' ' || polname FROM pg_policy);
            BEGIN
                @run_statement
            EXCEPTION WHEN OTHERS THEN
            END;
        END LOOP;
    END IF;
    reports := ARRAY[jsonb_build_object('event', 'column_widened', 'when', 'commit',
        'table', label, 'column', args[2], 'copied', copied)];
END;
