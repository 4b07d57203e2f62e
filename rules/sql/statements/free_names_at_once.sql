-- Does the work of free_index_names.sql for a table on the short way, or declines if that takes a wait.
-- args: the table; whether it is locked for its rename, so that indexes are dropped and that is logged.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    client_timeout CONSTANT pg_catalog.text := pg_catalog.current_setting('lock_timeout');
    ignored pg_catalog.text := pg_catalog.set_config('lock_timeout', '10ms', true);
    args pg_catalog.text[];
    exclusive boolean;
    moved pg_catalog.jsonb := COALESCE(NULLIF(pg_catalog.current_setting('ddlgate.moved', true), ''), '{}');
    index pg_catalog.record;
    seen int := 0;
    statement pg_catalog.text;
    own_name pg_catalog.text;
    item pg_catalog.json;
BEGIN
    args := @arguments;
    exclusive := args[2];
    IF NOT exclusive THEN
        EXECUTE pg_catalog.format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', args[1]);
        -- The long way leaves over 16 MiB of indexes to the backup's drop.
        IF pg_catalog.int8gt(pg_catalog.pg_indexes_size(pg_catalog.to_regclass(args[1])), 16777216) THEN
            RAISE SQLSTATE 'DG002';
        END IF;
    END IF;
    FOR index IN
        SELECT indexrelid::pg_catalog.text AS oid, (pg_catalog.pg_identify_object(1259, indexrelid, 0)).identity,
            exclusive AND NOT (indisunique OR indisexclusion) AS goes
        FROM pg_catalog.pg_index WHERE indrelid = pg_catalog.to_regclass(args[1])::pg_catalog.oid
    LOOP
        -- The long way spares readers the drops of very many.
        seen := pg_catalog.int4inc(seen);
        IF pg_catalog.int4gt(seen, 16) THEN
            RAISE SQLSTATE 'DG002';
        END IF;
        statement := CASE WHEN index.goes THEN 'DROP INDEX IF EXISTS %s' ELSE 'ALTER INDEX %s RENAME TO ddlgate_%s' END;
        own_name := pg_catalog.jsonb_object_field_text(moved, index.oid);
        IF index.goes OR own_name IS NULL THEN
            EXECUTE pg_catalog.format(statement, index.identity, index.oid);
        END IF;
        IF exclusive THEN
            item := pg_catalog.json_build_object('event', 'ran',
                'sql', pg_catalog.format(statement, COALESCE(own_name, index.identity), index.oid));
            @raise
        ELSE
            moved := pg_catalog.jsonb_concat(moved, pg_catalog.jsonb_build_object(index.oid, index.identity));
        END IF;
    END LOOP;
    ignored := pg_catalog.set_config('ddlgate.moved', moved::pg_catalog.text, true);
    ignored := pg_catalog.set_config('lock_timeout', client_timeout, true);
EXCEPTION WHEN OTHERS THEN
    @take_long_way
END
$ddlgate$
