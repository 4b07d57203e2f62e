-- Returns a row if the role may run our DO blocks. This is asked where no savepoint can be set, so
-- it reads no table and calls none of the functions that it asks about.
SELECT WHERE CASE WHEN pg_catalog.to_regproc('pg_catalog.plpgsql_call_handler') IS NOT NULL
    THEN pg_catalog.has_language_privilege('plpgsql', 'USAGE')
        AND pg_catalog.has_function_privilege('pg_catalog.current_setting(pg_catalog.text)', 'EXECUTE')
        AND pg_catalog.has_function_privilege(
            'pg_catalog.set_config(pg_catalog.text, pg_catalog.text, boolean)', 'EXECUTE') END
