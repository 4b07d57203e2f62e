-- Adds the grants and the settings of rel to items. They have no rows in pg_depend.
SELECT relowner, relacl, 'TABLE ' || rel::regclass, jsonb_build_object('home', ARRAY[nspname, relname])
INTO owner, acl, granted_on, probe
FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = rel;
CONTINUE WHEN NOT FOUND;
FOR object IN
    SELECT 'grant' AS kind, name, marks, statement, grantor, place FROM (@grants) AS g
    WHERE NOT to_owner AND (rel <> target OR columns IS NULL OR attname = ANY (columns::name[]))
    UNION ALL
    SELECT s.kind, format('%s on %s', mark, rel::regclass), ARRAY[mark], format('ALTER TABLE %s %s;', rel::regclass, action), NULL, 0
    FROM (@switches) AS s
    WHERE columns IS NULL OR s.kind = 'replica identity'
        AND EXISTS (SELECT FROM pg_index WHERE indexrelid = ANY (doomed_indexes) AND indisreplident)
    ORDER BY grantor NULLS FIRST, place
LOOP
    items := array_append(items, jsonb_build_object('key', concat_ws(' ', rel, object.grantor, object.marks),
        'kind', object.kind, 'name', object.name, 'table', rel::regclass::text, 'role', owner::regrole::text,
        'grantor', object.grantor, 'definition', object.statement,
        'probe', probe || jsonb_build_object('marks', object.marks)));
END LOOP;
