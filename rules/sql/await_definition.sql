-- Waits for any other transaction that defines the same name. IF NOT EXISTS does not see its work,
-- and OR REPLACE fails on it. A lock is held to the commit, so what exists already takes none.
-- args: null; the kind of object; its schema, or null; its name.
DECLARE
    turn pg_catalog.record;
BEGIN
    @client_path
    target := pg_catalog.to_regclass(pg_catalog.concat_ws('.', pg_catalog.quote_ident(args[3]), pg_catalog.quote_ident(args[4])));
    @own_path
    EXIT body WHEN CASE args[2]
        WHEN 'schema' THEN EXISTS (SELECT FROM pg_namespace WHERE nspname = args[4]::name)
        WHEN 'extension' THEN EXISTS (SELECT FROM pg_extension WHERE extname = args[4]::name)
        WHEN 'relation' THEN target IS NOT NULL END;
    FOR turn IN SELECT 5 AS class, false AS shared, concat_ws('.', args[3], args[4]) AS object,
        hashtext(concat_ws(' ', args[2], args[4], CASE WHEN args[2] IN ('relation', 'view', 'routine')
            THEN COALESCE(args[3], client_path) END)) AS key
    @take_turns
    -- A backend brings its caches of the catalog up to date when it next locks a relation.
    PERFORM pg_relation_size('pg_am');
END;
