-- Reports a CREATE INDEX IF NOT EXISTS whose name belongs to something other than that index.
-- args: the table; the index's name; whether it is unique; the statement's text after the table;
-- whether --allow-loss excuses it; null, or the table that the swap is about to replace.
DECLARE
    holder pg_catalog.record;
    shape pg_catalog.text;
    wanted pg_catalog.text;
    replaced pg_catalog.regclass;
BEGIN
    SELECT h.oid, t.relname INTO holder
    FROM pg_class t JOIN pg_class h ON h.relname = args[2]::name AND h.relnamespace = t.relnamespace WHERE t.oid = target;
    EXIT body WHEN NOT FOUND;
    @client_path
    replaced := pg_catalog.to_regclass(args[6]);
    @own_path
    -- The swap frees these names, and the audit reports an index that it could not.
    EXIT body WHEN EXISTS (SELECT FROM pg_index WHERE indexrelid = holder.oid AND indrelid = replaced);

    SELECT @index_shape INTO shape FROM pg_index WHERE indexrelid = holder.oid AND indrelid = target AND indisvalid;
    IF shape IS NOT NULL THEN
        -- A list of plain columns needs no more than a look at the text.
        EXIT body WHEN args[4] ~ '^[[:space:][:alnum:]_(),]*$' AND regexp_replace(lower(shape), '[[:space:]]|using btree', '', 'g')
            = args[3]::boolean || regexp_replace(lower(args[4]), '[[:space:]]|using btree', '', 'g');
        -- Otherwise the server says how it would print the index, on an empty copy that is undone.
        DECLARE
            copy CONSTANT pg_catalog.text := format('pg_temp.%I', holder.relname);
            statements CONSTANT pg_catalog.text := format('CREATE TABLE %s (LIKE %s); CREATE %s INDEX ON %1$s %4$s',
                copy, target, CASE WHEN args[3]::boolean THEN 'UNIQUE' END, args[4]);
        BEGIN
            @client_path
            EXECUTE statements;
            @own_path
            SELECT @index_shape INTO wanted FROM pg_index WHERE indrelid = copy::regclass;
            RAISE SQLSTATE 'DG004';
        EXCEPTION WHEN OTHERS THEN
        END;
        EXIT body WHEN COALESCE(wanted, shape) = shape;
    END IF;

    reports := ARRAY(
        SELECT jsonb_build_object('event', 'index_skipped', 'when', 'commit', 'name', args[2],
            'table', COALESCE(replaced::text, target::text), 'allowed', NULLIF(args[5]::boolean, false),
            'holder', CASE WHEN indexrelid IS NULL THEN format('the %s %s', type, identity)
                ELSE format('%s index on %s', CASE WHEN NOT indisvalid THEN 'an invalid'
                    WHEN indrelid = target THEN 'a different' ELSE 'an' END,
                    CASE WHEN indrelid = target AND replaced IS NOT NULL THEN replaced ELSE indrelid::regclass END) END)
        FROM pg_identify_object('pg_class'::regclass, holder.oid, 0) LEFT JOIN pg_index ON indexrelid = holder.oid);
END;
