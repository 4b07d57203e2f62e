-- Carries the old table's row security over, and re-points the policies of other tables. If hooks have
-- set up the new table's row security, only what hides rows is carried. The comments on carried and
-- re-pointed policies are a stored format: every later release must read them.
SELECT old.relrowsecurity AND (new.relrowsecurity OR NOT args[3]::boolean),
    old.relforcerowsecurity AND NOT new.relforcerowsecurity AND NOT args[4]::boolean,
    new.relrowsecurity OR EXISTS (SELECT FROM pg_policy WHERE polrelid = successor),
    NOT new.relrowsecurity
INTO carries, forces, is_set_up, enables
FROM pg_class old, pg_class new WHERE old.oid = target AND new.oid = successor;

IF carries AND (enables OR forces) THEN
    BEGIN
        statement := format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY%s', successor,
            CASE WHEN forces THEN ', FORCE ROW LEVEL SECURITY' END);
        @run_statement
    EXCEPTION WHEN OTHERS OR assert_failure THEN
        obstacle := ARRAY[
            concat('its row security', ' with the policy ' || (
                SELECT string_agg(quote_ident(polname), ', ') FROM pg_policy WHERE polrelid = target)),
            CASE SQLSTATE WHEN '42809' THEN 'the model is no longer a table'
                ELSE 'the server refused it with SQLSTATE ' || SQLSTATE END];
        @refuse_for_policy
    END;
    IF forces THEN
        reports := reports || jsonb_build_object('event', 'policy_forced', 'when', 'commit', 'table', label,
            'hint', 'FORCE ROW LEVEL SECURITY was carried over, and also hides rows from the models that read this table');
    END IF;
END IF;

kept := '{}';
repointed := '{}';
FOR entry IN
    SELECT p.*, p.table = target AS is_own, 'pg_policy'::regclass AS class, ARRAY[p.oid] AS objects,
        (SELECT relowner FROM pg_class WHERE oid = p.table) AS owner
    FROM jsonb_to_recordset(NULLIF(note -> 'policies', 'null')) AS p (oid oid, "table" oid, name text,
        permissive boolean, version text, comment text, scope text, clauses text)
    WHERE EXISTS (SELECT FROM pg_policy
            WHERE oid = p.oid AND (xmin::text = p.version OR p.table = target AND replayed ? oid::text))
        AND (p.table <> target OR carries AND NOT (p.permissive AND is_set_up)
            AND NOT EXISTS (SELECT FROM pg_policy WHERE polrelid = successor AND polname = p.name::name))
LOOP
    BEGIN
        @refuse_foreign_code
        IF entry.is_own THEN
            EXECUTE format('CREATE POLICY %I ON %s %s%s', entry.name, successor, entry.scope,
                COALESCE(replayed ->> entry.oid::text, entry.clauses));
            EXECUTE format('COMMENT ON POLICY %I ON %s IS %L', entry.name, successor,
                CASE WHEN entry.comment LIKE 'ddlgate: carried%' THEN entry.comment
                    ELSE concat_ws(' ', 'ddlgate: carried', entry.comment) END);
            kept := array_append(kept, entry.name);
        ELSE
            EXECUTE format('ALTER POLICY %I ON %s%s', entry.name, entry.table::regclass, entry.clauses);
            IF (entry.comment LIKE 'ddlgate: %') IS NOT TRUE THEN
                EXECUTE format('COMMENT ON POLICY %I ON %s IS %L', entry.name, entry.table::regclass,
                    concat_ws(' ', 'ddlgate: kept', entry.comment));
            END IF;
            replayed := replayed || jsonb_build_object(entry.oid, entry.clauses);
            repointed := array_append(repointed, format('%I on %s', entry.name, entry.table::regclass));
        END IF;
    EXCEPTION WHEN OTHERS OR assert_failure THEN
        obstacle := ARRAY[
            format('the policy %I on %s', entry.name, CASE WHEN entry.is_own THEN successor ELSE entry.table::regclass END),
            CASE SQLSTATE WHEN '42703' THEN 'a column that it reads is gone'
                WHEN '42501' THEN 'the role does not own that table'
                WHEN 'DG006' THEN 'it belongs to another role, and replaying it could run the check of a domain'
                WHEN '42883' THEN 'a column that it reads has another type'
                ELSE 'the server refused it with SQLSTATE ' || SQLSTATE END];
        -- Without a permissive policy fewer rows are visible, and without a restrictive one more.
        IF NOT entry.permissive AND (SELECT relrowsecurity FROM pg_class WHERE oid = entry.table) THEN
            @refuse_for_policy
        END IF;
        reports := reports || jsonb_build_object('event', 'policy_not_kept', 'when', 'commit', 'table', label,
            'name', substr(obstacle[1], length('the policy ') + 1), 'reason', obstacle[2]);
    END;
END LOOP;
IF carries AND enables OR kept || repointed <> '{}' THEN
    reports := reports || jsonb_build_object('event', 'policy_kept', 'when', 'commit', 'table', label,
        'count', cardinality(kept || repointed), 'policies', kept, 'repointed', repointed);
END IF;
