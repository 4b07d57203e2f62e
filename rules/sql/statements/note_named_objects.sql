-- Notes the indexes and constraints that a table has, so that rename_derived_names.sql can tell
-- which are new. args: the table.
SELECT pg_catalog.set_config('ddlgate.named', ARRAY(
    SELECT oid FROM pg_catalog.pg_constraint WHERE conrelid OPERATOR(pg_catalog.=) target
    UNION ALL
    SELECT indexrelid FROM pg_catalog.pg_index WHERE indrelid OPERATOR(pg_catalog.=) target
)::pg_catalog.text, true)
FROM (SELECT pg_catalog.to_regclass((@arguments)[1])::pg_catalog.oid) AS given (target)
