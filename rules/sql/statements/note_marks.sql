-- Lists the marks, as mark_build.sql leaves them, of the tables that may be the model. Its schema is not
-- known yet. The setting serves a lock that is taken in the same message.
-- args: the first and the last name that the model may have.
SELECT pg_catalog.set_config('ddlgate.marks', COALESCE(pg_catalog.string_agg(xmin::pg_catalog.text, ','), ''), true)
FROM pg_catalog.pg_type, (SELECT @arguments) AS given (args)
WHERE typname OPERATOR(pg_catalog.>=) args[1]::pg_catalog.name AND typname OPERATOR(pg_catalog.<=) args[2]::pg_catalog.name
