-- Runs on both sides of a statement that loads a seed, and lifts FORCE ROW LEVEL SECURITY for that
-- statement. No other transaction sees the table without it.
-- args: the table; whether the statement is yet to run.
DECLARE
    statement pg_catalog.text;
BEGIN
    IF args[2]::boolean THEN
        EXIT body WHEN NOT EXISTS (SELECT FROM pg_class WHERE oid = target AND relforcerowsecurity);
        statement := format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', target);
        @run_statement
        ignored := set_config('ddlgate.unforced', 'on', true);
    ELSIF current_setting('ddlgate.unforced', true) = 'on' THEN
        BEGIN
            statement := format('ALTER TABLE %s FORCE ROW LEVEL SECURITY', target);
            @run_statement
        EXCEPTION WHEN OTHERS OR assert_failure THEN
            RAISE SQLSTATE 'DG003' USING MESSAGE = format(
                'ddlgate: loading %s would make hidden rows visible: the server refused FORCE ROW LEVEL SECURITY with SQLSTATE %s',
                target, SQLSTATE);
        END;
        ignored := set_config('ddlgate.unforced', '', true);
    END IF;
END;
