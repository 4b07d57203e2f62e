-- Runs list_inventory.sql if the relation has anything to lose. Most have nothing, and the server
-- then need not even compile that block.
-- args: the relation; whether to list its own parts; whether to list what CASCADE reaches; whether
-- it counts only if it is a view; whether a wait for it is a swap's; then the columns to be dropped,
-- if the relation itself stays.
DECLARE
    own CONSTANT boolean := args[2];
    c pg_catalog.record;
    tie pg_catalog.record;
    wanted boolean;
BEGIN
    EXIT body WHEN target IS NULL;
    SELECT relkind, relpersistence, relhassubclass, reltype, reltoastrelid,
        (SELECT typarray FROM pg_type WHERE oid = reltype), own AND (
            relacl IS NOT NULL OR relrowsecurity OR relforcerowsecurity OR relkind IN ('r', 'p') AND relreplident <> 'd'
            OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = target AND attacl IS NOT NULL)) AS has_properties
    INTO c FROM pg_class WHERE oid = target;
    EXIT body WHEN NOT FOUND OR c.relpersistence = 't' OR args[4]::boolean AND c.relkind NOT IN ('v', 'm');

    wanted := c.has_properties OR c.relhassubclass OR EXISTS (
        SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND deptype = 'n'
            AND refobjid = ANY (ARRAY(SELECT indexrelid FROM pg_index WHERE indrelid = target)));
    FOR tie IN
        SELECT classid, objid, deptype FROM pg_depend
        WHERE refclassid IN ('pg_class'::regclass, 'pg_type'::regclass) AND refobjid = ANY (ARRAY[target::oid, c.reltype, c.typarray])
            AND objid NOT IN (c.reltype, c.typarray, c.reltoastrelid)
    LOOP
        EXIT WHEN wanted;
        IF tie.classid = 'pg_rewrite'::regclass THEN
            wanted := NOT EXISTS (SELECT FROM pg_rewrite WHERE oid = tie.objid AND ev_class = target AND rulename = '_RETURN');
        ELSE
            -- Of a relation's other parts, only a sequence has dependents that the relation does not.
            wanted := own OR tie.deptype = 'n' OR (pg_identify_object(tie.classid, tie.objid, 0)).type = 'sequence';
        END IF;
    END LOOP;
    EXIT body WHEN NOT wanted;

    args := ARRAY[target::text, args[2], args[3], c.has_properties::text] || args[5:];
    @list_inventory
END;
