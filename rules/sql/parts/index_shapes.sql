-- The valid indexes of target, each with its shape: the definition less the names.
SELECT definition,
    indisunique || regexp_replace(definition, '^(?:[^"]|"[^"]*")*? USING ', ' ') AS shape
FROM pg_index, pg_get_indexdef(indexrelid) AS definition
WHERE indrelid = target AND indisvalid AND definition IS NOT NULL
