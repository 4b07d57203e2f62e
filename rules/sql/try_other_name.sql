-- Returns unless a view or a materialized view has the name that an index, a type or the like wants.
-- args: those of begin_swap.sql, which runs otherwise.
DECLARE
    target CONSTANT pg_catalog.oid := pg_catalog.to_regclass(args[1]);
BEGIN
    IF target IS NULL THEN
        RETURN;
    END IF;
    IF (pg_catalog.pg_identify_object('pg_catalog.pg_class'::pg_catalog.regclass, target, 0)).type
        OPERATOR(pg_catalog.!~~) '%view'
    THEN
        RETURN;
    END IF;
END;
