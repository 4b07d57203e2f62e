-- Points what begin_swap.sql noted at the relations that now have the names.
-- args: null; whether to keep policies; whether a hook has disabled row security on the new table,
-- and whether one has said NO FORCE.
DECLARE
    notes CONSTANT pg_catalog.jsonb := NULLIF(current_setting('ddlgate.swaps', true), '');
    note pg_catalog.jsonb;
    label pg_catalog.text;
    successor pg_catalog.regclass;
    successors pg_catalog.oid[];
    entry pg_catalog.record;
    obstacle pg_catalog.text[];
    kept pg_catalog.text[];
    repointed pg_catalog.text[];
    -- The clauses of each policy that an earlier note has re-pointed, by oid.
    replayed pg_catalog.jsonb := '{}';
    carries boolean;
    forces boolean;
    enables boolean;
    is_set_up boolean;
    statement pg_catalog.text;
BEGIN
    EXIT body WHEN notes IS NULL;
    ignored := set_config('ddlgate.swaps', '', true);
    FOR place IN 0..jsonb_array_length(notes) - 1 LOOP
        note := notes -> place;
        @take_noted_role
        successors := array_remove(successors || to_regclass(note ->> 'name')::oid, NULL);
    END LOOP;

    FOR place IN 0..jsonb_array_length(notes) - 1 LOOP
        @open_note
        IF note ?| ARRAY['views', 'policies'] THEN
            @pin_output
        END IF;
        IF successor IS NOT NULL AND note ? 'views' THEN
            @repoint_views
        END IF;
        IF successor IS NOT NULL AND args[2]::boolean THEN
            @carry_policies
        END IF;
    END LOOP;

    -- A drop may reach another note's relation, so all re-pointing comes first.
    FOR place IN REVERSE jsonb_array_length(notes) - 1..0 LOOP
        @open_note
        -- A policy also goes if it reads a view or calls a function that goes with the old relation.
        IF args[2]::boolean AND EXISTS (SELECT FROM pg_policy WHERE NOT polpermissive) THEN
            obstacle := (
                @doomed
                SELECT ARRAY[format('the policy %I on %s', p.polname, p.polrelid::regclass),
                    'it reads a view or calls a function that goes with the old relation']
                FROM doomed JOIN pg_policy p ON p.tableoid = classid AND p.oid = objid
                    JOIN pg_class c ON c.oid = p.polrelid
                WHERE NOT p.polpermissive AND c.relrowsecurity AND ('pg_class'::regclass::oid, c.oid) NOT IN (TABLE doomed)
                LIMIT 1);
            IF obstacle IS NOT NULL AND (successor IS NOT NULL OR (note ->> 'yields')::boolean) THEN
                @refuse_for_policy
            END IF;
        END IF;

        IF (note ->> 'yields')::boolean THEN
            obstacle := ARRAY[(pg_identify_object('pg_class'::regclass, target, 0)).type];
            statement := format('DROP %s %s CASCADE', obstacle[1], target);
            -- An old seed that others are in the way of is dropped after the commit.
            DECLARE
                backup CONSTANT text[] := CASE WHEN obstacle[1] = 'table' AND to_regclass(note ->> 'backup') IS NULL
                    THEN parse_ident(note ->> 'backup') END;
            BEGIN
                ignored := set_config('lock_timeout', CASE WHEN backup IS NULL THEN client_timeout ELSE '1ms' END, true);
                @run_statement
                ignored := set_config('lock_timeout', client_timeout, true);
            EXCEPTION WHEN lock_not_available THEN
                IF backup IS NULL THEN
                    RAISE;
                END IF;
                statement := format('ALTER TABLE %s RENAME TO %I', target, backup[cardinality(backup)]);
                @run_statement
            END;
            IF obstacle[1] <> 'table' THEN
                reports := reports || jsonb_build_object('event', 'kept_replaced', 'when', 'commit',
                    'name', label, 'kind', obstacle[1]);
            END IF;
        END IF;
    END LOOP;
END;
