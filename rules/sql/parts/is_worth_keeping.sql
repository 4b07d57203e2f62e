-- Whether target is a plain table that has row security, or that a view or a policy reads.
EXISTS (
    SELECT FROM pg_class WHERE oid = target AND relkind = 'r' AND (relrowsecurity OR EXISTS (
        SELECT FROM pg_depend
        WHERE refclassid = 'pg_class'::regclass AND refobjid = target
            AND classid IN ('pg_rewrite'::regclass, 'pg_policy'::regclass))))
