-- The views and materialized views that read target, each with why it cannot be kept, if it cannot.
-- dbt's own leftovers are not among them: dbt expects those to go with the backup.
SELECT c.oid, c.relkind, CASE
    WHEN c.relkind = 'm' THEN ARRAY['keeping it would cost a refresh for each table beneath it',
        'unless dbt builds it anyway, make it a dbt model or let it read a view']
    WHEN NOT pg_has_role(c.relowner, 'USAGE') THEN ARRAY[
        format('the role is not a member of its owner, %s', c.relowner::regrole),
        format('GRANT %s TO %I', c.relowner::regrole, current_user)]
    WHEN NOT (has_schema_privilege(c.relnamespace, 'CREATE') AND has_schema_privilege(c.relnamespace, 'USAGE'))
        THEN ARRAY['the role may not create in its schema',
        format('GRANT USAGE, CREATE ON SCHEMA %s TO %I', c.relnamespace::regnamespace, current_user)]
    WHEN r.xmax <> 0 AND current_setting('transaction_isolation') <> 'read committed' THEN ARRAY[
        'it has changed since the snapshot was taken', 'run dbt at READ COMMITTED']
    -- Tries end in the server's queue so that it finds a deadlock. Directly, this view would cause none.
    WHEN queued AND args[3]::boolean AND EXISTS (
        SELECT FROM @other_locks l WHERE relation = c.oid AND mode = 'AccessExclusiveLock') THEN ARRAY[
        'a transaction that has locked it waits for this one', 'move the hooks that wait out of the transaction']
    -- Each view takes two locks, in a table that all sessions share.
    WHEN row_number() OVER (ORDER BY c.oid) > 0.4 * current_setting('max_locks_per_transaction')::int
        * current_setting('max_connections')::int THEN ARRAY[
        'the server has too few locks for so many views', 'raise max_locks_per_transaction']
    END AS obstacle
FROM pg_rewrite r JOIN pg_class c ON c.oid = r.ev_class
WHERE r.oid = ANY (ARRAY(
        SELECT objid FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = target AND classid = 'pg_rewrite'::regclass))
    AND r.rulename = '_RETURN' AND c.oid <> target AND c.relpersistence <> 't'
    AND c.relname !~ '__dbt_(tmp|backup)$'
