-- The definition of a row of pg_index, less the names of the index and its table.
(indisunique || regexp_replace(pg_get_indexdef(indexrelid), '^(?:[^"]|"[^"]*")*? USING ', ' USING '))
