-- Whether a row of pg_depend refers to a relation that move_aside.sql has renamed.
refclassid = 'pg_class'::regclass AND (SELECT relname::text FROM pg_class WHERE oid = refobjid) = 'ddlgate_' || refobjid
