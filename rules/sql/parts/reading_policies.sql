-- The oids of the policies that are on target, or read it.
ARRAY(SELECT objid FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = target AND classid = 'pg_policy'::regclass)
