-- Adds definition to item, with all else that the restore script needs for it.
IF kind = 'index' AND rel = target AND NOT EXISTS (
    SELECT FROM pg_index WHERE indexrelid = object.objid AND (indexprs IS NOT NULL OR indpred IS NOT NULL))
THEN
    item := item || jsonb_build_object('definition', definition, 'role', owner::regrole::text);
ELSIF definition IS NOT NULL THEN
    item := item || (
        WITH used AS (
            SELECT DISTINCT refclassid, refobjid FROM pg_depend
            WHERE (classid, objid) IN (
                SELECT object.classid, object.objid
                UNION ALL
                SELECT tableoid, oid FROM pg_rewrite
                WHERE ev_class = object.objid AND rulename = '_RETURN' AND kind IN ('view', 'materialized view')
                UNION ALL
                SELECT tableoid, oid FROM pg_constraint WHERE conrelid = rel AND conindid = object.objid AND kind = 'index'
                    AND contype <> 'f')),
        used_relations AS (
            SELECT c.oid, relnamespace::regnamespace AS schema, relname FROM used, pg_class c
            WHERE c.oid = CASE refclassid WHEN 'pg_class'::regclass THEN refobjid WHEN 'pg_type'::regclass THEN (
                SELECT COALESCE((SELECT typrelid FROM pg_type e WHERE e.oid = t.typelem), typrelid)
                FROM pg_type t WHERE t.oid = refobjid) END),
        -- A definition that was read too late names a backup. The live relation takes that name for
        -- a moment, since editing the text could change its meaning. An owner who was given the object
        -- may likewise need a moment's right to create it.
        detours (there, back, renames) AS (
            SELECT DISTINCT format('ALTER TABLE %s.%I RENAME TO %I;', schema, left(relname, -12), relname),
                format('ALTER TABLE %s.%I RENAME TO %I;', schema, relname, left(relname, -12)), true
            FROM used_relations WHERE relname ~ '.__dbt_backup$'
            UNION ALL
            SELECT format('GRANT CREATE ON SCHEMA %s TO %s;', refobjid::regnamespace, owner::regrole),
                format('REVOKE CREATE ON SCHEMA %s FROM %s;', refobjid::regnamespace, owner::regrole), false
            FROM used WHERE CASE WHEN refclassid = 'pg_namespace'::regclass AND rel IS NULL
                THEN NOT has_schema_privilege(owner, refobjid, 'CREATE') END)
        SELECT jsonb_build_object('definition', definition, 'role', owner::regrole::text,
            'before', string_agg(there, E'\n'), 'after', string_agg(back, E'\n'), 'late', bool_or(renames),
            'populate', (SELECT format('REFRESH MATERIALIZED VIEW %s;', known.identity) FROM pg_class
                WHERE kind = 'materialized view' AND oid = object.objid AND relispopulated),
            'runs_code', EXISTS (
                SELECT FROM used WHERE refclassid IN ('pg_proc'::regclass, 'pg_operator'::regclass, 'pg_type'::regclass)),
            'needs', ARRAY(
                SELECT oid::regclass::text FROM used_relations
                UNION
                SELECT (pg_identify_object(refclassid, refobjid, 0)).identity FROM used
                WHERE refclassid = 'pg_proc'::regclass))
        FROM detours);
END IF;

-- Default privileges apply to whatever is created, so the script first takes those away.
IF definition IS NOT NULL AND granted_on IS NOT NULL THEN
    DECLARE
        defaults CONSTANT pg_catalog.text := CASE kind WHEN 'function' THEN 'f' WHEN 'sequence' THEN 's' ELSE 'r' END;
        old_acl CONSTANT pg_catalog.text := acl;
    BEGIN
        rel := CASE WHEN kind <> 'function' THEN object.objid END;
        acl := COALESCE(acl, acldefault(defaults::"char", owner));
        item := item || jsonb_build_object('privileges', format(
            'DECLARE acl aclitem[] := (%s); grantee text;%s'
            || E'BEGIN\n  IF acl IS NOT NULL OR %s THEN\n'
            || E'    FOR grantee IN SELECT DISTINCT COALESCE(NULLIF(a.grantee, 0)::regrole::text, ''PUBLIC'')\n'
            || E'      FROM aclexplode(COALESCE(acl, acldefault(%L, quote_ident(current_user)::regrole))) a\n'
            || E'    LOOP EXECUTE %L || grantee; END LOOP;\n%s\n  END IF;\nEND',
            format(CASE kind WHEN 'function' THEN 'SELECT proacl FROM pg_proc WHERE oid = %L::regprocedure'
                ELSE 'SELECT relacl FROM pg_class WHERE oid = %L::regclass' END, known.identity), E'\n',
            (old_acl IS NOT NULL OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = rel AND attacl IS NOT NULL))::text,
            defaults, 'REVOKE ALL ON ' || granted_on || ' FROM ',
            (SELECT string_agg(concat('    SET LOCAL ROLE ' || grantor || ';', '    ', statement), E'\n'
                ORDER BY grantor IS NOT NULL, place) FROM (@grants) AS g)));
    END;
END IF;
