-- A foreign key locks its parent until the commit. Two tables may name their parents in any order.
-- args: the parents.
DECLARE
    parents pg_catalog.regclass[];
    turn pg_catalog.record;
BEGIN
    @client_path
    parents := ARRAY(SELECT pg_catalog.to_regclass(parent) FROM pg_catalog.unnest(args) AS parent);
    @own_path
    FOR turn IN SELECT DISTINCT 3 AS class, object::oid::int AS key, false AS shared, object
        FROM unnest(parents) AS object WHERE object IS NOT NULL ORDER BY key
    @take_turns
END;
