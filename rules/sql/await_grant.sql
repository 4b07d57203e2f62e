-- Takes the locks of grant_in_turn.sql, where the statement itself must be sent as it is.
DECLARE
    namespaces CONSTANT pg_catalog.oid[] := ARRAY(
        SELECT oid FROM pg_namespace WHERE nspname = ANY (args[5:4 + args[4]::int]::name[]) ORDER BY oid);
BEGIN
    @lock_schemas
END;
