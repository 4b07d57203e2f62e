-- Gives what a hook has just made on x__dbt_tmp the name that the server would have chosen on x.
-- args: x__dbt_tmp; the name x; the names that the hook gave itself.
DECLARE
    home CONSTANT pg_catalog.oid := (SELECT relnamespace FROM pg_class WHERE oid = target);
    made pg_catalog.record;
    ending pg_catalog.text;
    stem pg_catalog.text;
    middle pg_catalog.text;
    stem_bytes int;
    middle_bytes int;
    wanted pg_catalog.name;
    statement pg_catalog.text;
BEGIN
    FOR made IN
        SELECT * FROM (
            SELECT c.oid, k.oid, c.relname, true,
                CASE WHEN NOT i.indisprimary THEN (
                    SELECT string_agg(attname, '_' ORDER BY attnum) FROM pg_attribute WHERE attrelid = c.oid) END,
                CASE k.contype WHEN 'p' THEN 'pkey' WHEN 'u' THEN 'key' WHEN 'x' THEN 'excl' ELSE 'idx' END
            FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
                LEFT JOIN pg_constraint k
                    ON k.conrelid = target AND k.conindid = c.oid AND k.contype IN ('p', 'u', 'x')
            WHERE i.indrelid = target
            UNION ALL
            SELECT k.oid, k.oid, k.conname, false,
                CASE WHEN k.contype = 'f' OR cardinality(k.conkey) = 1 THEN (
                    SELECT string_agg(attname, '_' ORDER BY place)
                    FROM unnest(k.conkey) WITH ORDINALITY AS keys (number, place)
                        JOIN pg_attribute ON attrelid = target AND attnum = number) END,
                CASE k.contype WHEN 'f' THEN 'fkey' WHEN 'c' THEN 'check' ELSE 'not_null' END
            FROM pg_constraint k WHERE k.conrelid = target AND k.contype IN ('f', 'c', 'n')
        ) AS objects (oid, constraint_oid, name, is_index, columns, label)
        WHERE oid <> ALL (current_setting('ddlgate.named')::oid[])
            AND name <> ALL (array_remove(args[3:], NULL)::name[])
        ORDER BY oid
    LOOP
        -- As the server does: shorten the longer part until 63 bytes hold the name, and number the
        -- label until no relation or constraint of the schema has it.
        FOR pass IN 0..1000000 LOOP
            ending := made.label || COALESCE(NULLIF(pass, 0)::text, '');
            stem := args[2];
            middle := made.columns;
            stem_bytes := octet_length(stem);
            middle_bytes := COALESCE(octet_length(middle), 0);
            WHILE stem_bytes + middle_bytes > 62 - length(ending) - (middle IS NOT NULL)::int LOOP
                IF stem_bytes > middle_bytes THEN
                    stem_bytes := stem_bytes - 1;
                ELSE
                    middle_bytes := middle_bytes - 1;
                END IF;
            END LOOP;
            WHILE octet_length(stem) > stem_bytes LOOP
                stem := left(stem, -1);
            END LOOP;
            WHILE octet_length(middle) > middle_bytes LOOP
                middle := left(middle, -1);
            END LOOP;
            wanted := concat_ws('_', stem, middle, ending);
            EXIT WHEN NOT (made.is_index AND EXISTS (
                    SELECT FROM pg_class WHERE relname = wanted AND relnamespace = home AND oid <> made.oid)
                OR made.constraint_oid IS NOT NULL AND EXISTS (
                    SELECT FROM pg_constraint
                    WHERE conname = wanted AND connamespace = home AND oid <> made.constraint_oid));
        END LOOP;
        CONTINUE WHEN wanted = made.name;
        statement := CASE WHEN made.is_index
            THEN format('ALTER INDEX %s RENAME TO %I', made.oid::regclass, wanted)
            ELSE format('ALTER TABLE %s RENAME CONSTRAINT %I TO %I', target, made.name, wanted) END;
        @run_statement
    END LOOP;
END;
