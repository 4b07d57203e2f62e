-- On the short way, returns if the new table has each index, key and grant of the old one.
-- args: those of list_inventory.sql, which runs otherwise, but with the new table in place of columns.
DECLARE
    tables CONSTANT pg_catalog.text[] := ARRAY[args[1], args[6]];
    client_timeout pg_catalog.text;
    name pg_catalog.text;
    old_parts pg_catalog.text[];
    parts pg_catalog.text[];
    ignored pg_catalog.text;
BEGIN
    args := args[1:5];
    -- Printing an index waits for an exclusive lock on its table.
    client_timeout := pg_catalog.current_setting('lock_timeout');
    ignored := pg_catalog.set_config('lock_timeout', '10ms', true);
    FOREACH name IN ARRAY tables LOOP
        old_parts := parts;
        SELECT pg_catalog.array_cat(relacl::pg_catalog.text[], pg_catalog.array_cat(
            ARRAY(SELECT @index_shape FROM pg_catalog.pg_index WHERE indrelid = c.oid),
            ARRAY(SELECT pg_catalog.pg_get_constraintdef(oid) FROM pg_catalog.pg_constraint WHERE conrelid = c.oid)))
        INTO parts FROM pg_catalog.pg_class c WHERE oid = pg_catalog.to_regclass(name)::pg_catalog.oid;
    END LOOP;
    ignored := pg_catalog.set_config('lock_timeout', client_timeout, true);
    IF pg_catalog.arraycontained(old_parts, parts) THEN
        RETURN;
    END IF;
END;
