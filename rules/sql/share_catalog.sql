-- Keeps a GRANT on all of a schema's tables away while the client changes one of them.
-- args: the relation; the change, which is one of these:
--   alter  changes the relation's row in pg_class;
--   grant  does too, under no lock that would keep another GRANT out;
--   swap   also changes the rows of the views on it, which may be in other schemas;
--   drop   does that too, and locks the other end of each foreign key.
DECLARE
    turn pg_catalog.record;
BEGIN
    FOR turn IN
        WITH RECURSIVE changed (relation) AS (
            SELECT target::oid
            UNION
            SELECT (SELECT ev_class FROM pg_rewrite WHERE oid = objid) FROM changed, LATERAL (
                SELECT objid FROM pg_depend
                WHERE refclassid = 'pg_class'::regclass AND refobjid = relation AND classid = 'pg_rewrite'::regclass
                OFFSET 0) AS rules
            WHERE args[2] IN ('swap', 'drop'))
        SELECT 3 AS class, relation::int AS key, false AS shared, relation::regclass::text AS object, 1 AS place
        FROM pg_trigger, unnest(ARRAY[tgrelid, tgconstrrelid]) AS relation
        WHERE args[2] = 'drop' AND tgrelid = target AND tgconstrrelid <> 0
        UNION
        SELECT 1, namespace::int, true, namespace::regnamespace::text, 2
        FROM changed, LATERAL (SELECT relnamespace FROM pg_class WHERE oid = relation OFFSET 0) AS c (namespace)
        UNION
        SELECT 4, target::oid::int, false, target::text, 3 WHERE args[2] = 'grant' AND target IS NOT NULL
        ORDER BY place, key
    @take_turns
END;
