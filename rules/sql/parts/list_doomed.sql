-- The objects that go with target, or with its columns, each with its home: the relation that it is
-- a part of. Left out are those that come with another object, the contents of partitions, and
-- whatever is temporary or belongs to another of dbt's scratch relations.
WITH RECURSIVE doomed (classid, objid, objsubid) AS (
    SELECT 'pg_class'::regclass::oid, target::oid, attnum::int FROM pg_attribute
    WHERE attrelid = target AND attname = ANY (columns::name[])
    UNION
    SELECT 'pg_class'::regclass::oid, target::oid, 0 WHERE columns IS NULL
    UNION
    SELECT next.* FROM doomed, LATERAL (
        SELECT d.classid, d.objid, d.objsubid FROM pg_depend d
        WHERE d.refclassid = doomed.classid AND d.refobjid = doomed.objid AND doomed.objsubid IN (0, d.refobjsubid)
        -- A view goes with its rule, and a generated column with its expression.
        UNION ALL
        SELECT d.refclassid, d.refobjid, d.refobjsubid FROM pg_depend d
        WHERE d.classid = doomed.classid AND d.objid = doomed.objid AND d.deptype = 'i'
            AND doomed.classid IN ('pg_rewrite'::regclass, 'pg_attrdef'::regclass)) next),
doomed_relations AS (SELECT objid FROM doomed WHERE classid = 'pg_class'::regclass AND objsubid = 0)
SELECT doomed.*, ties.home
FROM doomed, LATERAL (
    SELECT CASE WHEN doomed.objsubid <> 0 THEN doomed.objid ELSE COALESCE(
            min(refobjid) FILTER (WHERE refclassid = 'pg_class'::regclass AND deptype IN ('a', 'i')),
            (SELECT indrelid FROM pg_index WHERE doomed.classid = 'pg_class'::regclass AND indexrelid = doomed.objid)) END,
        bool_or(deptype = 'P' OR deptype = 'i' AND classid <> 'pg_class'::regclass)
    FROM pg_depend d
    WHERE d.classid = doomed.classid AND d.objid = doomed.objid AND d.objsubid = 0) AS ties (home, is_internal)
WHERE is_internal IS NOT TRUE
    AND NOT (classid = 'pg_class'::regclass AND (objid = target AND (objsubid = 0 OR columns IS NULL
        OR objsubid IN (SELECT attnum FROM pg_attribute WHERE attrelid = target AND attname = ANY (columns::name[])))
        OR objsubid <> 0 AND objid IN (TABLE doomed_relations)))
    AND COALESCE((
        SELECT c.oid = target OR relpersistence <> 't' AND relname !~ '__dbt_(backup|tmp)$'
            AND (home IS NULL OR relkind IN ('v', 'm') OR home NOT IN (TABLE doomed_relations))
        FROM pg_class c
        WHERE c.oid = COALESCE(home, CASE WHEN classid = 'pg_class'::regclass THEN objid END)), true)
ORDER BY objid
