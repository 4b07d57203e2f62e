-- Whether c is a table or a view with nothing on it that a swap could lose or must move: no index,
-- constraint, trigger, policy, grant or dependent, and no parent that its drop would lock.
-- This runs on the client's search path. Both sides of each operator have the same type, since
-- otherwise the server would prefer any role's operator that fits them exactly.
c.relkind IN ('r', 'v') AND c.relacl IS NULL AND NOT c.relrowsecurity AND NOT c.relforcerowsecurity
AND NOT c.relispartition AND (c.relkind = 'v' OR c.relreplident = 'd')
AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attacl IS NOT NULL OFFSET 0)
AND NOT EXISTS (
    SELECT FROM pg_catalog.pg_depend
    WHERE (refclassid = c.tableoid AND refobjid = c.oid OR refclassid = 1247::pg_catalog.oid AND refobjid IN (
            c.reltype, (SELECT typarray FROM pg_catalog.pg_type WHERE oid = c.reltype)))
        AND (deptype <> 'i' OR refobjid = c.oid AND objid NOT IN (c.reltype, c.reltoastrelid))
        AND objid IS DISTINCT FROM (
            SELECT oid FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND rulename = '_RETURN')
    OFFSET 0)
