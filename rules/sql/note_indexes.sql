-- args: the table about to be renamed.
-- The notes are kept in a session setting, so each is undone with its swap if that rolls back.
DECLARE
    notes CONSTANT pg_catalog.jsonb :=
        COALESCE(NULLIF(current_setting('ddlgate.indexes', true), ''), '{}');
    indexes CONSTANT pg_catalog.jsonb := COALESCE(notes -> args[1] -> 'indexes', '{}')
        || COALESCE((SELECT jsonb_object_agg(shape, definition) FROM (@index_shapes) AS old), '{}');
BEGIN
    PERFORM set_config('ddlgate.indexes', (notes || jsonb_build_object(
        args[1], jsonb_build_object('table', target::text, 'indexes', indexes)))::text, false);
END;
