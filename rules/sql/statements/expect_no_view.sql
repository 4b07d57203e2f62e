-- Declines if a view or a materialized view has the name that an index, a type or the like wants.
-- args: the name.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    target pg_catalog.oid;
BEGIN
    target := pg_catalog.to_regclass((@arguments)[1]);
    IF target IS NULL THEN
        RETURN;
    END IF;
    IF pg_catalog.textlike((pg_catalog.pg_identify_object(1259, target, 0)).type, '%view') THEN
        RAISE SQLSTATE 'DG002';
    END IF;
EXCEPTION WHEN OTHERS THEN
    @take_long_way
END
$ddlgate$
