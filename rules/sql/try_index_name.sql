-- Returns if nothing has the name of a new index.
-- args: those of check_index_name.sql, which runs otherwise; then null, or the name with its schema.
IF args[7] IS NOT NULL AND pg_catalog.to_regclass(args[7]) IS NULL THEN
    RETURN;
END IF;
