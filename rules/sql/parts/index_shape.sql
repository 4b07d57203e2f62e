-- The definition of a row of pg_index, less the names of the index and its table.
pg_catalog.textcat(indisunique::pg_catalog.text,
    pg_catalog.regexp_replace(pg_catalog.pg_get_indexdef(indexrelid), '^(?:[^"]|"[^"]*")*? USING ', ' USING '))
