-- dbt is setting up the table's policies itself, so no permissive one that it no longer makes may
-- live on. A restrictive or a re-pointed policy gives way only to one of its own name. So does
-- one that reads a kept view or a table that was moved aside: dropping those would have taken it.
-- args: the table; the name of the new policy.
DECLARE
    statement pg_catalog.text;
BEGIN
    FOR statement IN
        SELECT format('DROP POLICY %I ON %s', polname, target) FROM pg_policy origin
        WHERE polrelid = target AND CASE WHEN polname = args[2]::name
            THEN obj_description(oid, 'pg_policy') ~ '^ddlgate: (carried|kept)' OR @rests_on_kept
            ELSE polpermissive AND obj_description(oid, 'pg_policy') LIKE 'ddlgate: carried%' END
    LOOP
        @run_statement
    END LOOP;
END;
