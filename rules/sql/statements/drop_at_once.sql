-- Drops a backup on the short way, or declines if that takes a wait or something depends on it after all.
-- args: the statement, which has no CASCADE.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    client_timeout CONSTANT pg_catalog.text := pg_catalog.current_setting('lock_timeout');
    ignored pg_catalog.text := pg_catalog.set_config('lock_timeout', '10ms', true);
BEGIN
    EXECUTE (@arguments)[1];
    ignored := pg_catalog.set_config('lock_timeout', client_timeout, true);
EXCEPTION WHEN OTHERS THEN
    @take_long_way
END
$ddlgate$
