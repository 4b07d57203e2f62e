-- args: the schema, the new table's name less its suffix, the model's name, the wanted names.
DECLARE
    home CONSTANT pg_catalog.oid := (
        SELECT oid FROM pg_namespace WHERE nspname = COALESCE(args[1]::name, client_schema));
    stem CONSTANT pg_catalog.text := args[2];
    -- dbt cuts a name to 54 characters before it adds the suffix, so a stem of that length may
    -- stand for several tables. The model's name settles it; failing that, only one may match.
    cut CONSTANT boolean := length(stem) = 54;
    candidates CONSTANT pg_catalog.oid[] := ARRAY(
        SELECT oid FROM pg_class
        WHERE relnamespace = home AND relname = (
            CASE WHEN cut AND left(args[3], 54) = stem THEN args[3] ELSE stem END)::name
            AND relkind IN ('r', 'p')
        UNION
        SELECT oid FROM pg_class
        WHERE cut AND left(args[3], 54) IS DISTINCT FROM stem
            AND relnamespace = home AND left(relname, 54) = stem AND relkind IN ('r', 'p'));
BEGIN
    work := ARRAY(
        SELECT jsonb_build_array(format('ALTER INDEX %s RENAME TO ddlgate_%s',
            (pg_identify_object(c.tableoid, c.oid, 0)).identity, c.oid))
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
        WHERE cardinality(candidates) = 1 AND i.indrelid = candidates[1]
            AND c.relname = ANY (args[4:]::name[]) AND pg_has_role(c.relowner, 'USAGE')
        ORDER BY c.oid);

    -- Keeps out a VACUUM, which would deadlock with the swap, but not readers or writers.
    IF cardinality(work) > 0 THEN
        EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', candidates[1]::regclass);
    END IF;
END;
