-- args: the relation about to be dropped with CASCADE.
-- The server's own notice stops at 100 objects, is translated, and can be turned off.
reports := ARRAY(
    @doomed
    SELECT jsonb_build_object(
        'event', 'cascade_dropped', 'when', 'commit', 'kind', kind, 'name', o.identity)
    FROM doomed, LATERAL (
            SELECT CASE c.relkind WHEN 'v' THEN 'view' ELSE 'materialized view' END FROM pg_class c
            WHERE doomed.classid = c.tableoid AND c.oid = doomed.objid AND c.oid <> target
                AND c.relkind IN ('v', 'm')
            UNION ALL
            SELECT 'foreign key' FROM pg_constraint k
            WHERE doomed.classid = k.tableoid AND k.oid = doomed.objid AND k.contype = 'f'
                AND k.conparentid = 0
                AND ('pg_class'::regclass::oid, k.conrelid) NOT IN (TABLE doomed)
            OFFSET 0) wanted (kind),
        pg_identify_object(doomed.classid, doomed.objid, 0) o
    WHERE o.identity IS NOT NULL
    ORDER BY o.identity);
