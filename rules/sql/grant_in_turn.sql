-- Runs a GRANT or REVOKE on schemas, or on all of their tables. The server would rewrite the catalog
-- row of each, so a plain GRANT leaves out those that it would not change. What remains is mostly this
-- transaction's own new table, and then there is nothing to wait for.
-- args: the table whose swap is postponed, or null; the statement; whether it is for all tables; the
-- number of schemas; the schemas; the grantees; the privileges with commas between them, or null if
-- the statement is not a plain GRANT.
DECLARE
    all_tables CONSTANT boolean := args[3];
    schemas CONSTANT pg_catalog.name[] := args[5:4 + args[4]::int];
    grantees CONSTANT pg_catalog.name[] := args[5 + args[4]::int:cardinality(args) - 1];
    -- An older snapshot does not show the privileges as they are.
    privileges CONSTANT pg_catalog.text[] := CASE WHEN current_setting('transaction_isolation') LIKE 'read %'
        THEN string_to_array(args[cardinality(args)], ',') END;
    namespaces CONSTANT pg_catalog.oid[] := ARRAY(
        SELECT oid FROM pg_namespace WHERE nspname = ANY (schemas) ORDER BY oid);
    roles CONSTANT pg_catalog.oid[] := ARRAY(
        SELECT CASE WHEN grantee = 'public' THEN 0 ELSE (SELECT oid FROM pg_roles WHERE rolname = grantee) END
        FROM unnest(grantees) AS grantee);
    is_plain CONSTANT boolean := privileges IS NOT NULL AND array_position(roles, NULL) IS NULL
        AND cardinality(namespaces) = cardinality(schemas);
    locked boolean := false;
    total bigint;
    names pg_catalog.text;
    others_see boolean;
    statement pg_catalog.text := args[2];
BEGIN
    FOR attempt IN 1..21 LOOP
        IF is_plain THEN
            SELECT count(*), string_agg(name, ', ') FILTER (WHERE changes),
                bool_or(@xid_status IS DISTINCT FROM 'in progress') FILTER (WHERE changes)
            INTO total, names, others_see
            FROM (
                SELECT oid::regclass::text, xmin, relowner, relacl, acldefault('r', relowner) FROM pg_class
                WHERE all_tables AND relnamespace = ANY (namespaces) AND relkind IN ('r', 'p', 'v', 'm', 'f')
                UNION ALL
                SELECT oid::regnamespace::text, xmin, nspowner, nspacl, acldefault('n', nspowner) FROM pg_namespace
                WHERE NOT all_tables AND oid = ANY (namespaces)
            ) AS objects (name, writer, owner, acl, owners_acl), LATERAL (
                SELECT NOT pg_has_role(owner, 'USAGE') OR EXISTS (
                    SELECT role, privilege FROM unnest(roles) AS role, unnest(CASE WHEN privileges = '{all}'
                        THEN ARRAY(SELECT lower(privilege_type) FROM aclexplode(owners_acl))
                        ELSE privileges END) AS privilege
                    EXCEPT
                    SELECT grantee, lower(privilege_type) FROM aclexplode(acl) WHERE grantor = owner)
            ) AS verdict (changes);
            EXIT WHEN total > 0 AND names IS NULL;
            statement := CASE WHEN total = 0 THEN args[2] ELSE format('GRANT %s ON %s %s TO %s',
                array_to_string(privileges, ', '), CASE WHEN all_tables THEN 'TABLE' ELSE 'SCHEMA' END, names,
                (SELECT string_agg(quote_ident(grantee), ', ') FROM unnest(grantees) AS grantee)) END;
        END IF;

        IF NOT locked AND (others_see OR NOT is_plain) THEN
            -- The transaction must not wait for that table's readers while it has a schema's lock.
            IF target IS NOT NULL THEN
                RAISE SQLSTATE 'DG002' USING MESSAGE = 'ddlgate: the swap goes ahead of this statement';
            END IF;
            locked := true;
            @lock_schemas
            CONTINUE;
        END IF;

        -- Another client, or a transaction that shares the lock, may still get to a row first.
        BEGIN
            @run_statement
            EXIT;
        EXCEPTION WHEN internal_error OR undefined_table THEN
            IF attempt >= 20 THEN
                RAISE;
            END IF;
        END;
    END LOOP;
END;
