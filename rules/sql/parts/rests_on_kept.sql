-- Whether the catalog row named origin is of an object that CASCADE would have dropped directly: it
-- depends, at any depth, on a view that was re-pointed or on a relation that move_aside.sql has renamed.
-- The comment on a view's _RETURN rule is a stored format: every later release must read it.
EXISTS (
    WITH RECURSIVE bases (classid, objid) AS (
        SELECT origin.tableoid, origin.oid
        UNION
        SELECT next.* FROM bases, LATERAL (
            SELECT d.refclassid, d.refobjid FROM pg_depend d
            WHERE d.classid = bases.classid AND d.objid = bases.objid AND d.objsubid = 0
            UNION ALL
            SELECT r.tableoid, r.oid FROM pg_rewrite r
            WHERE bases.classid = 'pg_class'::regclass AND r.ev_class = bases.objid AND r.rulename = '_RETURN'
            OFFSET 0) AS next)
    SELECT FROM bases WHERE CASE classid
        WHEN 'pg_rewrite'::regclass THEN obj_description(objid, 'pg_rewrite') LIKE 'ddlgate: kept%'
        WHEN 'pg_class'::regclass THEN (SELECT relname::text FROM pg_class WHERE oid = objid) = 'ddlgate_' || objid END)
