-- The locks on relations that other transactions hold in this database.
(SELECT * FROM pg_locks
WHERE locktype = 'relation' AND granted AND mode <> 'SIReadLock'
    AND pid IS DISTINCT FROM pg_backend_pid()
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))
