-- Reports each object that a statement is about to destroy: how to look for it later, and how to
-- make it again. proxy/audit/ledger.h lists the fields. No code of a user's may run in this block.
-- args: those of take_inventory.sql, but the fourth says whether target has grants or switches.
DECLARE
    columns CONSTANT pg_catalog.text[] := NULLIF(args[6:], '{}');
    -- How long a definition may wait for a lock on another relation.
    patience pg_catalog.text := '250ms';
    moved CONSTANT pg_catalog.jsonb := NULLIF(current_setting('ddlgate.moved', true), '');
    object pg_catalog.record;
    known pg_catalog.record;
    rel pg_catalog.oid;
    relations pg_catalog.oid[];
    doomed_indexes pg_catalog.oid[] := '{}';
    owner pg_catalog.oid;
    acl pg_catalog.aclitem[];
    granted_on pg_catalog.text;
    kind pg_catalog.text;
    definition pg_catalog.text;
    probe pg_catalog.jsonb;
    items pg_catalog.jsonb[];
BEGIN
    -- Printing an index waits for an exclusive lock on its table. A swap waits where that is logged.
    IF args[5]::boolean AND (SELECT relhasindex FROM pg_class WHERE oid = target) THEN
        DECLARE
            exclusive CONSTANT boolean := false;
            queued boolean := false;
            label CONSTANT text := target::text;
            attempted timestamp with time zone;
        BEGIN
            @tries_begin
                @tries_deadline
                PERFORM pg_relation_size(target);
            @tries_missed
                beneath := ARRAY[target];
            @tries_end
            ignored := set_config('lock_timeout', client_timeout, true);
        END;
    END IF;

    @pin_output
    relations := CASE WHEN args[4]::boolean THEN ARRAY[target::oid] ELSE '{}' END;

    FOR object IN @list_doomed LOOP
        CONTINUE WHEN NOT args[CASE WHEN object.home = target THEN 2 ELSE 3 END]::boolean;
        item := NULL;
        definition := NULL;
        -- Printing a definition locks the tables that it names. The rollback lets go of them.
        BEGIN
            SELECT * INTO known FROM pg_identify_object(object.classid, object.objid, object.objsubid);
            ignored := set_config('lock_timeout', CASE WHEN object.home = target
                AND known.type IN ('index', 'table constraint') THEN client_timeout ELSE patience END, true);
            @identify_object
            @define_object
            @define_surroundings
            RAISE SQLSTATE 'DG004';
        EXCEPTION
            WHEN lock_not_available OR deadlock_detected THEN
                patience := '1ms';
                -- The client's statement would have met the same lock.
                IF object.home = target AND known.type IN ('index', 'table constraint') THEN
                    RAISE;
                END IF;
            WHEN OTHERS THEN
        END;
        IF item IS NOT NULL THEN
            items := array_append(items, item);
        END IF;
    END LOOP;

    FOREACH rel IN ARRAY relations LOOP
        @list_properties
    END LOOP;

    FOREACH item IN ARRAY COALESCE(items, '{}') LOOP
        definition := jsonb_strip_nulls(item);
        -- On the short way, free_names_at_once.sql has already moved the indexes' own names aside.
        IF moved IS NOT NULL THEN
            FOR known IN
                SELECT aside[1], to_jsonb(quote_ident((parse_ident(moved ->> aside[2]))[2]))::text AS own_name
                FROM regexp_matches(definition, '(ddlgate_([0-9]+))', 'g') AS aside WHERE moved ? aside[2]
            LOOP
                definition := replace(definition, known.aside, right(left(known.own_name, -1), -1));
            END LOOP;
        END IF;
        -- The relay reads only so much of one notice.
        FOR start IN 1..length(definition) BY 50000 LOOP
            reports := array_append(reports, jsonb_build_object('event', 'inventory',
                'text', substr(definition, start, 50000), 'continues', start + 50000 <= length(definition)));
        END LOOP;
    END LOOP;
END;
