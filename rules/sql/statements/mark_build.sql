-- Shows later jobs that this transaction has written the table, by a new version of the catalog's row
-- for the table's type. The owner has this privilege already. Unlike any ALTER TABLE, a GRANT takes no
-- lock that conflicts with VACUUM. It has no frame, which would cost more than the work.
-- args: the table.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    client_timeout CONSTANT pg_catalog.text := pg_catalog.current_setting('lock_timeout');
    statement pg_catalog.text;
    item pg_catalog.json;
    ignored pg_catalog.text;
BEGIN
    SELECT pg_catalog.format('GRANT USAGE ON TYPE %s TO %s', reltype::pg_catalog.regtype, relowner::pg_catalog.regrole)
    INTO STRICT statement FROM pg_catalog.pg_class
    WHERE oid OPERATOR(pg_catalog.=) pg_catalog.to_regclass((@arguments)[1])::pg_catalog.oid;
    -- Only a build that has no lock could be marking the table too.
    PERFORM pg_catalog.set_config('lock_timeout', '10ms', true);
    EXECUTE statement;
    PERFORM pg_catalog.set_config('lock_timeout', client_timeout, true);
EXCEPTION WHEN OTHERS OR assert_failure THEN
    item := pg_catalog.json_build_object('event', 'rewrite_skipped', 'sql', statement, 'sqlstate', SQLSTATE);
    @raise
END
$ddlgate$
