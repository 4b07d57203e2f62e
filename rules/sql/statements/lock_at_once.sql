-- Locks a relation for the short way, or declines if that takes a wait or it has changed since it was
-- seen. It has no frame, since for a tiny model the frame would cost as much as the work.
-- args: the relation; the statement that locks it; the statement that forced the swap early, or null;
-- what was seen.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    client_timeout CONSTANT pg_catalog.text := pg_catalog.current_setting('lock_timeout');
    ignored pg_catalog.text := pg_catalog.set_config('lock_timeout', '10ms', true);
    args pg_catalog.text[];
    item pg_catalog.json;
BEGIN
    args := @arguments;
    EXECUTE args[2];
    SELECT pg_catalog.json_build_object('event', 'swap_finished', 'when', 'commit', 'waited_ms', 0,
            'table', (pg_catalog.pg_identify_object(c.tableoid, c.oid, 0)).identity,
            'forced_by', args[3]),
        pg_catalog.set_config('lock_timeout', client_timeout, true)
    INTO STRICT item, ignored
    FROM pg_catalog.pg_class c WHERE c.oid = pg_catalog.to_regclass(args[1])::pg_catalog.oid
        AND args[4]::int = @sighting;
    @raise
EXCEPTION WHEN OTHERS THEN
    @take_long_way
END
$ddlgate$
