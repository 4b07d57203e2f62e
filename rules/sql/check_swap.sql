-- Declines unless a rename, and the swap that it belongs to, would succeed.
-- args: the relation; its new name; the kinds of relation that the statement takes; the name of the
-- relation that was built; whether a kept view gives way.
DECLARE
    home pg_catalog.regnamespace;
    built pg_catalog.regclass;
    new_name pg_catalog.text;
BEGIN
    SELECT relnamespace INTO STRICT home FROM pg_class
    WHERE oid = target AND strpos(args[3], relkind::text) > 0 AND pg_has_role(relowner, 'USAGE')
        AND has_schema_privilege(relnamespace, 'CREATE');
    built := to_regclass(format('%s.%I', home, args[4]));
    new_name := format('%s.%I', home, args[2]);
    IF current_setting('transaction_read_only')::boolean OR NOT EXISTS (
        SELECT FROM pg_class
        WHERE oid = built AND relkind IN ('r', 'v', 'm') AND pg_has_role(relowner, 'USAGE'))
    THEN
        RAISE SQLSTATE 'DG002';
    END IF;

    EXIT body WHEN to_regclass(new_name) IS NULL AND to_regtype(new_name) IS NULL;
    IF built = target AND args[5]::boolean THEN
        -- A materialized view would keep the names of its indexes from the hooks.
        target := (SELECT oid FROM pg_class
            WHERE oid = to_regclass(new_name) AND relkind = 'v' AND pg_has_role(relowner, 'USAGE'));
        EXIT body WHEN @is_kept;
    END IF;
    RAISE SQLSTATE 'DG002';
END;
