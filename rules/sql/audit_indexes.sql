-- args: the table as it was spelled when its indexes were noted.
DECLARE
    notes CONSTANT pg_catalog.jsonb := NULLIF(current_setting('ddlgate.indexes', true), '');
    note CONSTANT pg_catalog.jsonb := notes -> args[1];
BEGIN
    -- Behind a pooler, the session goes on to serve others.
    PERFORM set_config('ddlgate.indexes', (notes - args[1])::text, false);
    PERFORM set_config('lock_timeout', '1s', true);
    target := to_regclass(note ->> 'table');
    -- A model that became a view has no use for indexes.
    IF (SELECT relkind FROM pg_class WHERE oid = target) IN ('r', 'p', 'm') THEN
        reports := ARRAY(
            SELECT jsonb_build_object('event', 'index_missing', 'table', target::text, 'sql', value)
            FROM jsonb_each_text(note -> 'indexes')
            WHERE key NOT IN (SELECT shape FROM (@index_shapes) AS new)
            ORDER BY value);
    END IF;
END;
