-- Raises DG006 if replaying the rules or the policy in entry.objects could run code of entry.owner's
-- with this role's rights. The server runs a domain's check as it reads a constant that holds the
-- domain in an array, a row or a range.
IF NOT pg_has_role(entry.owner, current_user, 'USAGE') THEN
    IF EXISTS (
        WITH RECURSIVE types (oid) AS (
            SELECT refobjid FROM pg_depend
            WHERE classid = entry.class AND objid = ANY (entry.objects) AND refclassid = 'pg_type'::regclass
                AND (SELECT typtype FROM pg_type WHERE oid = refobjid) <> 'd'
            UNION
            SELECT held.oid FROM types, LATERAL (
                SELECT refobjid FROM pg_depend
                WHERE classid = 'pg_type'::regclass AND objid = types.oid AND refclassid = classid
                UNION ALL
                SELECT atttypid FROM pg_attribute
                WHERE attrelid = (SELECT typrelid FROM pg_type WHERE oid = types.oid) OFFSET 0) AS held (oid))
        SELECT FROM types WHERE (SELECT typtype FROM pg_type WHERE oid = types.oid) = 'd')
    THEN
        RAISE SQLSTATE 'DG006';
    END IF;
END IF;
