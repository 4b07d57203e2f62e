-- Opens a query in which doomed holds every object that DROP .. CASCADE of target would reach.
WITH RECURSIVE doomed (classid, objid) AS (
    SELECT 'pg_class'::regclass::oid, target::oid
    UNION
    SELECT next.* FROM doomed, LATERAL (
        SELECT d.classid, d.objid FROM pg_depend d
        WHERE d.refclassid = doomed.classid AND d.refobjid = doomed.objid AND d.objsubid = 0
        -- What depends on a view's tables is its rule, and the view goes with that.
        UNION ALL
        SELECT 'pg_class'::regclass::oid, r.ev_class FROM pg_rewrite r
        WHERE doomed.classid = r.tableoid AND r.oid = doomed.objid AND r.ev_type = '1') next)
