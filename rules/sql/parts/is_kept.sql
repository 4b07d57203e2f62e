-- Whether target is a view that was re-pointed, or depends on one or on a table that was moved aside.
-- The comment on a view's _RETURN rule is a stored format: every later release must read it.
EXISTS (
    WITH RECURSIVE rules (oid) AS (
        SELECT oid FROM pg_rewrite WHERE ev_class = target AND rulename = '_RETURN'
        UNION
        SELECT beneath.oid FROM rules, LATERAL (
            SELECT r.oid FROM pg_depend d JOIN pg_rewrite r ON r.ev_class = d.refobjid AND r.rulename = '_RETURN'
            WHERE d.classid = 'pg_rewrite'::regclass AND d.objid = rules.oid
                AND d.refclassid = 'pg_class'::regclass OFFSET 0) AS beneath)
    SELECT FROM rules WHERE obj_description(oid, 'pg_rewrite') LIKE 'ddlgate: kept%' OR EXISTS (
        SELECT FROM pg_depend
        WHERE classid = 'pg_rewrite'::regclass AND objid = rules.oid AND @is_moved_aside OFFSET 0))
