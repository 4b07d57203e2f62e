-- Whether this transaction has written or truncated a table, other than a staging table. To create a
-- temporary table is no write. Nor is altering one, though PostgreSQL 18 then keeps a lock on pg_depend.
EXISTS (
    SELECT FROM pg_locks l
    WHERE pid = pg_backend_pid() AND mode IN ('RowExclusiveLock', 'AccessExclusiveLock')
    AND relation <> 'pg_depend'::regclass AND (
        SELECT relkind IN ('r', 'p', 'f')
            AND (relpersistence <> 't' OR mode = 'RowExclusiveLock' AND strpos(relname, '__dbt_tmp') = 0)
        FROM pg_class WHERE oid = l.relation))
