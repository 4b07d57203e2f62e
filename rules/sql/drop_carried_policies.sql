-- dbt is setting up the table's policies itself, so none that it no longer makes may live on.
-- A policy that was only re-pointed gives way to one of its own name.
-- args: the table; the name of the new policy.
DECLARE
    statement pg_catalog.text;
BEGIN
    FOR statement IN
        SELECT format('DROP POLICY %I ON %s', polname, target) FROM pg_policy
        WHERE polrelid = target AND (obj_description(oid, 'pg_policy') LIKE 'ddlgate: carried%'
            OR polname = args[2]::name AND obj_description(oid, 'pg_policy') LIKE 'ddlgate: kept%')
    LOOP
        @run_statement
    END LOOP;
END;
