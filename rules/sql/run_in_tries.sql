-- Runs a statement of the client's that drops a relation, or something of it, with CASCADE.
-- args: the relation; the statement.
DECLARE
    exclusive CONSTANT boolean := true;
    queued boolean := false;
    label CONSTANT pg_catalog.text := target::text;
    attempted timestamp with time zone;
    statement CONSTANT pg_catalog.text := args[2];
BEGIN
    @tries_begin
        @tries_deadline
        @run_statement
    @tries_missed
        contested := ARRAY(
            @doomed
            SELECT locked FROM doomed, LATERAL (
                SELECT objid WHERE classid = 'pg_class'::regclass
                UNION ALL
                SELECT inhparent FROM pg_inherits WHERE classid = 'pg_class'::regclass AND inhrelid = objid
                    AND (SELECT relispartition FROM pg_class WHERE oid = inhrelid)
                UNION ALL
                SELECT unnest(ARRAY[conrelid, confrelid]) FROM pg_constraint WHERE tableoid = classid AND oid = objid
                UNION ALL
                SELECT polrelid FROM pg_policy WHERE tableoid = classid AND oid = objid) AS relations (locked));
    @tries_end
END;
