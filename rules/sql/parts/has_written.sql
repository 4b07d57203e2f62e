-- Whether this transaction has written a table that is not temporary. It may run on the client's
-- search path, so both sides of each operator have the same type.
EXISTS (
    SELECT FROM pg_catalog.pg_locks l
    WHERE pid = pg_catalog.pg_backend_pid() AND mode = 'RowExclusiveLock' AND (
        SELECT relkind IN ('r', 'p', 'f') AND relpersistence <> 't' FROM pg_catalog.pg_class WHERE oid = l.relation))
