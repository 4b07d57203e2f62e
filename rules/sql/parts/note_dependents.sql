-- Adds to note what finish_swap.sql needs. Definitions are read now, while they still print the
-- relation's own name: editing their text later could silently change what they mean.
IF keeps_views THEN
    note := note || (
        SELECT jsonb_build_object('views', jsonb_agg(jsonb_build_object(
            'oid', direct.oid, 'kind', CASE relkind WHEN 'm' THEN 'materialized view' ELSE 'view' END,
            'obstacle', obstacle, 'version', r.xmin::text,
            'definition', CASE WHEN direct.oid = ANY (views) THEN pg_get_viewdef(direct.oid) END,
            'rules', (SELECT jsonb_object_agg(oid, pg_get_ruledef(oid)) FROM pg_rewrite
                WHERE ev_class = direct.oid AND oid <> r.oid),
            'reads', ARRAY(SELECT refobjid FROM pg_depend
                WHERE classid = r.tableoid AND objid = r.oid AND refclassid = 'pg_class'::regclass))
            ORDER BY direct.oid))
        FROM (@direct_views) AS direct JOIN pg_rewrite r ON r.ev_class = direct.oid AND r.rulename = '_RETURN');
END IF;
IF keeps_policies THEN
    note := note || (
        SELECT jsonb_build_object('policies', jsonb_agg(jsonb_build_object(
            'oid', oid, 'table', polrelid, 'name', polname, 'permissive', polpermissive, 'version', xmin::text,
            'comment', obj_description(oid, 'pg_policy'),
            'scope', format('AS %s FOR %s TO %s',
                CASE WHEN polpermissive THEN 'PERMISSIVE' ELSE 'RESTRICTIVE' END,
                CASE polcmd WHEN 'r' THEN 'SELECT' WHEN 'a' THEN 'INSERT' WHEN 'w' THEN 'UPDATE'
                    WHEN 'd' THEN 'DELETE' ELSE 'ALL' END,
                (SELECT string_agg(CASE role WHEN 0 THEN 'PUBLIC' ELSE role::regrole::text END, ', ')
                    FROM unnest(polroles) AS role)),
            'clauses', concat(' USING (' || pg_get_expr(polqual, polrelid) || ')',
                ' WITH CHECK (' || pg_get_expr(polwithcheck, polrelid) || ')')) ORDER BY oid))
        FROM pg_policy WHERE oid = ANY (@reading_policies));
END IF;
