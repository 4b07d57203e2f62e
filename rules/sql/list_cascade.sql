-- args: the relation about to be dropped with CASCADE.
-- The server's own notice stops at 100 objects, is translated, and can be turned off.
reports := ARRAY(
    WITH RECURSIVE doomed (oid) AS (
        SELECT target::oid
        UNION
        SELECT r.ev_class
        FROM doomed, LATERAL (
            SELECT objid FROM pg_depend
            WHERE refclassid = 'pg_class'::regclass AND refobjid = doomed.oid
                AND classid = 'pg_rewrite'::regclass
            OFFSET 0) d
        JOIN pg_rewrite r ON r.oid = d.objid AND r.ev_type = '1')
    SELECT jsonb_build_object('event', 'cascade_dropped', 'kind', o.type, 'name', o.identity)
    FROM doomed, pg_identify_object('pg_class'::regclass, doomed.oid, 0) o
    WHERE doomed.oid <> target AND o.identity IS NOT NULL
) || ARRAY(
    SELECT jsonb_build_object('event', 'cascade_dropped', 'kind', 'foreign key', 'name', o.identity)
    FROM pg_constraint k, pg_identify_object(k.tableoid, k.oid, 0) o
    WHERE k.oid IN (
            SELECT objid FROM pg_depend
            WHERE refclassid = 'pg_class'::regclass AND refobjid = target
                AND classid = 'pg_constraint'::regclass)
        AND k.contype = 'f' AND k.conrelid <> target AND o.identity IS NOT NULL);
