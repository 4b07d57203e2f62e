-- dbt is setting up the table's policies itself, so none that it no longer makes may live on.
-- args: the table.
DECLARE
    statement pg_catalog.text;
BEGIN
    FOR statement IN
        SELECT format('DROP POLICY %I ON %s', polname, target) FROM pg_policy
        WHERE polrelid = target AND obj_description(oid, 'pg_policy') LIKE 'ddlgate: carried%'
    LOOP
        @run_statement
    END LOOP;
END;
