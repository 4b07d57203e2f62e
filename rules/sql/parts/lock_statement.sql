-- The statement that locks the relation c alone: in ACCESS EXCLUSIVE mode if exclusive is set, and
-- otherwise in SHARE UPDATE EXCLUSIVE mode. LOCK TABLE refuses a materialized view, and on a view it
-- locks the tables beneath. Setting the schema or the comment to what it is changes nothing.
CASE WHEN c.relkind IN ('r', 'p') AND has_table_privilege(c.oid, 'UPDATE, DELETE, TRUNCATE')
    THEN format('LOCK TABLE ONLY %s IN %s EXCLUSIVE MODE', c.oid::regclass,
        CASE WHEN exclusive THEN 'ACCESS' ELSE 'SHARE UPDATE' END)
WHEN exclusive
    THEN format('ALTER TABLE %s SET SCHEMA %s', c.oid::regclass, c.relnamespace::regnamespace)
ELSE format('COMMENT ON %s %s IS %L', (pg_identify_object(c.tableoid, c.oid, 0)).type,
    c.oid::regclass, obj_description(c.oid, 'pg_class')) END
