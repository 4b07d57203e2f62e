-- Shares the lock of a relation's schema if it is free, and no view or trigger calls for more locks.
-- args: those of share_catalog.sql, which runs otherwise.
DECLARE
    target CONSTANT pg_catalog.oid := pg_catalog.to_regclass(args[1]);
BEGIN
    IF target IS NULL THEN
        RETURN;
    END IF;
    PERFORM FROM pg_catalog.pg_class
    WHERE oid OPERATOR(pg_catalog.=) target AND CASE
        WHEN relhastriggers OR args[2] OPERATOR(pg_catalog.=) 'grant' OR EXISTS (
            SELECT FROM pg_catalog.pg_depend
            WHERE refclassid OPERATOR(pg_catalog.=) 'pg_catalog.pg_class'::pg_catalog.regclass::pg_catalog.oid
                AND refobjid OPERATOR(pg_catalog.=) target
                AND classid OPERATOR(pg_catalog.=) 'pg_catalog.pg_rewrite'::pg_catalog.regclass::pg_catalog.oid)
        THEN false
        ELSE pg_catalog.pg_try_advisory_xact_lock_shared(1684302952, relnamespace::int) END;
    IF FOUND THEN
        RETURN;
    END IF;
END;
