-- Says whether a swap could take the short way: "a" if the relation is absent, and its relkind if it
-- is bare and the role could rename it. args: the relation; its backup.
SELECT CASE
    WHEN pg_catalog.to_regclass(args[2]) IS NOT NULL OR pg_catalog.to_regtype(args[2]) IS NOT NULL THEN NULL
    WHEN pg_catalog.to_regclass(args[1]) IS NULL AND pg_catalog.to_regtype(args[1]) IS NULL THEN 'a'
    ELSE (SELECT c.relkind FROM pg_catalog.pg_class c
        WHERE c.oid = pg_catalog.to_regclass(args[1])::pg_catalog.oid
            AND pg_catalog.pg_has_role(c.relowner, 'USAGE') AND @is_bare) END
FROM (SELECT @arguments) AS given (args)
