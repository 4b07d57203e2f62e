-- Says whether a swap could take the short way: 1 if the relation is absent, and what parts/sighting.sql
-- says of it if the role could rename it. args: the relation; its backup.
SELECT CASE
    -- The second look would use this one's snapshot.
    WHEN pg_catalog.current_setting('transaction_isolation') <> 'read committed'::pg_catalog.text THEN NULL
    WHEN pg_catalog.to_regclass(args[2]) IS NOT NULL OR pg_catalog.to_regtype(args[2]) IS NOT NULL THEN NULL
    WHEN pg_catalog.to_regclass(args[1]) IS NULL AND pg_catalog.to_regtype(args[1]) IS NULL THEN 1
    ELSE (SELECT @sighting FROM pg_catalog.pg_class c
        WHERE c.oid = pg_catalog.to_regclass(args[1])::pg_catalog.oid
            AND pg_catalog.pg_has_role(c.relowner, 'USAGE')) END
FROM (SELECT @arguments) AS given (args)
