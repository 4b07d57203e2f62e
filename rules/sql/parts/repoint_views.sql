-- Replays the definition of each view in note. The view keeps its oid, and with that its owner,
-- grants, comments, triggers and dependents. Its options must be given again.
kept := '{}';
FOR entry IN
    SELECT v.*, c.reloptions, c.relowner AS owner, r.oid AS rule, obj_description(r.oid, 'pg_rewrite') AS mark,
        'pg_rewrite'::regclass AS class, ARRAY(SELECT oid FROM pg_rewrite WHERE ev_class = v.oid) AS objects
    FROM jsonb_to_recordset(NULLIF(note -> 'views', 'null'))
            AS v (oid oid, kind text, obstacle text[], version text, definition text, rules jsonb, reads oid[]),
        LATERAL (SELECT relname, reloptions, relowner FROM pg_class WHERE oid = v.oid OFFSET 0) AS c,
        LATERAL (SELECT oid, xmin FROM pg_rewrite WHERE ev_class = v.oid AND rulename = '_RETURN' OFFSET 0) AS r
    -- A hook may have replaced or dropped the view since, or taken its name.
    WHERE c.relname <> 'ddlgate_' || v.oid AND r.xmin::text = v.version AND EXISTS (
        SELECT FROM pg_depend WHERE classid = 'pg_rewrite'::regclass AND objid = r.oid AND refobjid = target OFFSET 0)
LOOP
    obstacle := entry.obstacle;
    IF obstacle IS NULL THEN
        BEGIN
            @refuse_foreign_code
            EXECUTE format('CREATE OR REPLACE VIEW %s%s AS %s', entry.oid::regclass,
                ' WITH (' || array_to_string(entry.reloptions, ', ') || ')', entry.definition);
            IF EXISTS (
                SELECT FROM pg_depend
                WHERE classid = 'pg_rewrite'::regclass AND objid = entry.rule
                    AND refclassid = 'pg_class'::regclass AND refobjid <> ALL (entry.reads || successors))
            THEN
                RAISE SQLSTATE 'DG004';
            END IF;
            -- Without the rules that name the table, the view could pass every write on to it.
            IF entry.rules IS NOT NULL THEN
                FOR statement IN
                    SELECT 'CREATE OR REPLACE' || substr(value, length('CREATE ')) FROM jsonb_each_text(entry.rules)
                    WHERE EXISTS (SELECT FROM pg_depend
                        WHERE classid = entry.class AND objid = key::oid AND refobjid = target OFFSET 0)
                LOOP
                    EXECUTE statement;
                END LOOP;
            END IF;
            IF (entry.mark LIKE 'ddlgate: kept%') IS NOT TRUE THEN
                EXECUTE format('COMMENT ON RULE "_RETURN" ON %s IS %L', entry.oid::regclass,
                    concat_ws(' ', 'ddlgate: kept', entry.mark));
            END IF;
            kept := array_append(kept, entry.oid::regclass::text);
            IF NOT has_any_column_privilege(entry.owner, successor, 'SELECT')
                AND array_to_string(entry.reloptions, ',', '') ~* 'security_invoker=(t|on|y|1)' IS NOT TRUE
            THEN
                reports := reports || jsonb_build_object('event', 'view_unreadable', 'when', 'commit',
                    'table', label, 'name', entry.oid::regclass, 'owner', entry.owner::regrole);
            END IF;
        -- Only these two messages are sure to hold no literal.
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            obstacle := CASE
                WHEN SQLSTATE = '42703' THEN ARRAY['a column that it reads is gone: ' || SQLERRM,
                    'keep the column in the model, or change the view']
                WHEN SQLSTATE = '42P16' THEN ARRAY['a column has another type: ' || SQLERRM,
                    'cast the column in the model, or create the view anew']
                WHEN SQLSTATE IN ('42804', '42883', '42846', '42P21', '42P22') THEN ARRAY[
                    'a column has another type', 'cast the column in the model, or change the view']
                WHEN SQLSTATE IN ('DG004', '42P01') THEN ARRAY['a hook has renamed something that it reads',
                    'create the view anew after that hook']
                WHEN SQLSTATE = 'DG006' THEN ARRAY[
                    'it belongs to another role, and replaying it could run the check of a domain',
                    'make it a dbt model']
                ELSE ARRAY['the server refused its definition with SQLSTATE ' || SQLSTATE,
                    'create the view anew, to see the whole error'] END;
        END;
    END IF;
    IF obstacle IS NOT NULL THEN
        reports := reports || jsonb_build_object('event', 'view_not_kept', 'when', 'commit', 'table', label,
            'name', entry.oid::regclass, 'kind', entry.kind, 'reason', obstacle[1], 'remedy', obstacle[2]);
    END IF;
END LOOP;
IF kept <> '{}' THEN
    reports := reports || jsonb_build_object('event', 'view_kept', 'when', 'commit', 'table', label,
        'count', cardinality(kept), 'views', kept[:10]);
END IF;
