-- args: the table about to be renamed.
-- The note is kept in a session setting, so it is undone with the swap if that rolls back.
PERFORM set_config('ddlgate.indexes', (
    COALESCE(NULLIF(current_setting('ddlgate.indexes', true), ''), '{}')::jsonb
    || jsonb_build_object(args[1], jsonb_build_object('table', target::text, 'indexes', (
        SELECT jsonb_object_agg(shape, definition) FROM (@index_shapes) AS old)))
    )::text, false);
