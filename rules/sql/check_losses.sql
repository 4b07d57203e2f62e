-- Looks for what list_inventory.sql listed, and reports a verdict on each. proxy/audit/ledger.h
-- describes the verdicts.
-- args: null; a JSON array of probes, each with an id and a kind; null, or the pid from the start-up
-- if the client has left and its session is to hold nothing more.
DECLARE
    patience pg_catalog.text := '1s';
    place pg_catalog.record;
    rel pg_catalog.oid;
    relation pg_catalog.record;
    present pg_catalog.jsonb;
BEGIN
    IF args[3] = pg_backend_pid()::text THEN
        PERFORM pg_advisory_unlock_all();
        DISCARD TEMP;
    END IF;
    @pin_output
    FOR place IN
        SELECT probe #>> '{home,0}' AS schema, probe #>> '{home,1}' AS name, probe ->> 'signature' AS signature,
            probe -> 'address' AS address, bool_or(probe ? 'marks') AS has_parts, array_agg(probe) AS probes
        FROM jsonb_array_elements(args[2]::jsonb) AS probe GROUP BY 1, 2, 3, 4
    LOOP
        item := NULL;
        -- Printing a definition locks its table. The rollback lets go of that.
        BEGIN
            ignored := set_config('lock_timeout', patience, true);
            -- to_regclass() would need a privilege on the schema.
            SELECT c.oid, relkind, relowner, relacl, relnamespace INTO relation FROM pg_class c
            WHERE relname = place.name::name AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = place.schema::name);
            rel := relation.oid;
            present := '{}';
            IF place.signature IS NOT NULL THEN
                SELECT min(oid) INTO rel FROM pg_proc
                WHERE proname = place.name::name AND place.signature IN ('', oid::regprocedure::text)
                    AND pronamespace = (SELECT oid FROM pg_namespace WHERE nspname = place.schema::name);
            ELSIF place.address IS NOT NULL THEN
                BEGIN
                    SELECT objid INTO rel
                    FROM jsonb_to_record(place.address) AS a (type text, object_names text[], object_args text[]),
                        pg_get_object_address(type, object_names, object_args);
                EXCEPTION WHEN syntax_error_or_access_rule_violation OR invalid_schema_name THEN
                END;
            ELSIF place.has_parts THEN
                SELECT jsonb_object_agg(mark, true) INTO present FROM (
                    SELECT unnest(ARRAY[mark, alias]) FROM (@marks) AS m
                    UNION ALL
                    SELECT mark FROM (@switches) AS s
                    UNION ALL
                    SELECT concat_ws(' ', 'grant', grantee, privilege_type, unnest(ARRAY[false, is_grantable]), attname)
                    FROM (SELECT NULL::name, COALESCE(relation.relacl, acldefault('r', relation.relowner))
                            UNION ALL SELECT attname, attacl FROM pg_attribute
                            WHERE attrelid = rel AND attacl IS NOT NULL AND NOT attisdropped) AS lists (attname, entries),
                        aclexplode(entries)) AS all_marks (mark)
                WHERE mark IS NOT NULL;
            END IF;

            SELECT jsonb_build_object('event', 'verdicts', 'owner', relation.relowner::regrole::text,
                'verdicts', jsonb_object_agg(probe ->> 'id', CASE
                    WHEN NOT probe ? 'marks' THEN CASE WHEN rel IS NULL THEN 'missing' ELSE 'present' END
                    WHEN rel IS NULL THEN 'homeless'
                    WHEN present ?& ARRAY(SELECT jsonb_array_elements_text(probe -> 'marks')) OR present ? (probe ->> 'alias')
                        OR (SELECT true FROM pg_class WHERE relname = (probe ->> 'spare')::name
                            AND relnamespace = relation.relnamespace) THEN 'present'
                    WHEN relation.relkind = 'v' AND probe ->> 'kind' IN ('index', 'statistics', 'replica identity')
                        OR relation.relkind IN ('v', 'm')
                            AND (probe ->> 'kind' IN ('constraint', 'foreign key', 'sequence') OR probe ? 'is_key')
                        OR probe ? 'index' AND present ? (probe ->> 'index') IS NOT TRUE THEN 'moot'
                    ELSE 'missing' END))
            INTO item FROM unnest(place.probes) AS probe;
            RAISE SQLSTATE 'DG004';
        EXCEPTION
            WHEN SQLSTATE 'DG004' THEN
            WHEN OTHERS THEN
                patience := '1ms';
                item := jsonb_build_object('event', 'verdicts', 'sqlstate', SQLSTATE);
        END;
        reports := array_append(reports, item);
    END LOOP;
END;
