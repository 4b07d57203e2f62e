-- The bits of enum sighting in rules/engine/memory.h for the relation c, which args[1] names. The result
-- is null unless c is a table or a view that nothing depends on and that has no parent, and unless all
-- that it could lose is indexes, keys and grants.
-- This runs on the client's search path. Both sides of each operator have the same type, since
-- otherwise the server would prefer any role's operator that fits them exactly.
CASE WHEN c.relkind = ANY ('{r,v}') AND (c.relkind = 'v' OR c.relreplident = 'd') AND c.relchecks = '0'
    AND NOT (c.relrowsecurity OR c.relforcerowsecurity OR c.relispartition OR c.relhastriggers)
    AND NOT EXISTS (
        SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL OFFSET 0)
    AND NOT EXISTS (
        SELECT FROM pg_catalog.pg_depend
        -- The classes are pg_class and pg_type, and further down pg_constraint and pg_rewrite.
        WHERE refclassid = ANY ('{1259,1247}') AND refobjid = ANY (ARRAY[
                c.oid, c.reltype, pg_catalog.to_regtype(pg_catalog.textcat(args[1], '[]'))::pg_catalog.oid])
            AND CASE deptype
                WHEN 'i' THEN refobjsubid = 0
                WHEN 'a' THEN classid = '2606'
                    OR classid = '1259' AND pg_catalog.pg_index_has_property(objid, 'index_scan') IS NOT NULL
                -- Up to PostgreSQL 15, a view's own rule also has an ordinary dependency on it.
                ELSE classid = '2618' AND objid = ANY (ARRAY(
                    SELECT objid FROM pg_catalog.pg_depend
                    WHERE refclassid = '1259' AND refobjid = c.oid AND classid = '2618' AND deptype = 'i'))
            END IS NOT TRUE
        OFFSET 0)
THEN CASE WHEN c.relkind = 'v' THEN 4 ELSE 2 END
    | CASE WHEN c.relhasindex THEN 8 ELSE 0 END | CASE WHEN c.relacl IS NULL THEN 0 ELSE 16 END
END
