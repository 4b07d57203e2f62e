-- Lists what a transaction that has staged rows has done: "wrote" if it has written another table, and
-- "read" with a schema's oid for each table that it has read and that may be the model.
-- args: those of note_marks.sql.
SELECT pg_catalog.concat_ws(',', CASE WHEN @has_written THEN 'wrote' END, (
    SELECT pg_catalog.string_agg(pg_catalog.concat('read ', relnamespace), ',')
    FROM pg_catalog.pg_class, (SELECT @arguments) AS given (args)
    WHERE relname OPERATOR(pg_catalog.>=) args[1]::pg_catalog.name AND relname OPERATOR(pg_catalog.<=) args[2]::pg_catalog.name
        AND oid IN (SELECT relation FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid())))
