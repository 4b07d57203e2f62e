-- args: null, the schema, the new table's name less its suffix, the model's name, the wanted names.
DECLARE
    home pg_catalog.oid;
    stem CONSTANT pg_catalog.text := args[3];
    -- dbt cuts a name to 54 characters before it adds the suffix, so a stem of that length may
    -- stand for several tables. The model's name settles it; failing that, only one may match.
    cut CONSTANT boolean := length(stem) = 54;
    candidates pg_catalog.oid[];
    work pg_catalog.jsonb[];
BEGIN
    @client_path
    args[2] := COALESCE(args[2], pg_catalog.current_schema()::pg_catalog.text);
    @own_path
    home := (SELECT oid FROM pg_namespace WHERE nspname = args[2]::name);
    candidates := ARRAY(
        SELECT oid FROM pg_class
        WHERE relnamespace = home AND relname = (
            CASE WHEN cut AND left(args[4], 54) = stem THEN args[4] ELSE stem END)::name
            AND relkind IN ('r', 'p')
        UNION
        SELECT oid FROM pg_class
        WHERE cut AND left(args[4], 54) IS DISTINCT FROM stem
            AND relnamespace = home AND left(relname, 54) = stem AND relkind IN ('r', 'p'));
    work := ARRAY(
        SELECT jsonb_build_object('try', ARRAY[statement], 'as', ARRAY[statement])
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid,
            format('ALTER INDEX %s RENAME TO ddlgate_%s',
                (pg_identify_object(c.tableoid, c.oid, 0)).identity, c.oid) AS statement
        WHERE cardinality(candidates) = 1 AND i.indrelid = candidates[1]
            AND c.relname = ANY (args[5:]::name[]) AND pg_has_role(c.relowner, 'USAGE')
        ORDER BY c.oid);
    EXIT body WHEN cardinality(work) = 0;

    -- Keeps out a VACUUM, which would deadlock with the swap, but not readers or writers.
    EXECUTE format('LOCK TABLE ONLY %s IN SHARE UPDATE EXCLUSIVE MODE', candidates[1]::regclass);
    @run_work
END;
