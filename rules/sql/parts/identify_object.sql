-- Sets kind, and item to what is enough to report object and to look for it again.
rel := object.home;
kind := CASE known.type
    WHEN 'table constraint' THEN (
        SELECT CASE WHEN contype = 'f' THEN 'foreign key' WHEN contype IN ('c', 'p', 'u', 'x') THEN 'constraint' END
        FROM pg_constraint WHERE oid = object.objid)
    WHEN 'index' THEN (SELECT 'index' FROM pg_index WHERE indexrelid = object.objid AND indisvalid)
    WHEN 'default value' THEN CASE WHEN rel <> target THEN 'default' END
    WHEN 'statistics object' THEN 'statistics'
    WHEN 'publication relation' THEN 'publication'
    WHEN 'procedure' THEN 'function'
    WHEN 'aggregate' THEN 'function'
    ELSE CASE
        WHEN known.type IN ('view', 'materialized view', 'function', 'trigger', 'policy', 'rule', 'sequence') THEN known.type
        -- A partition or a TOAST table holds rows, which are dbt's to replace.
        WHEN rel IS NULL OR object.objsubid <> 0 THEN 'other' END END;
IF kind IS NULL OR known.identity IS NULL THEN
    RAISE SQLSTATE 'DG004';
END IF;

IF kind = 'other' THEN
    probe := (SELECT jsonb_build_object('address', to_jsonb(a))
        FROM pg_identify_object_as_address(object.classid, object.objid, object.objsubid) a);
    rel := NULL;
ELSIF kind = 'function' THEN
    SELECT proowner, jsonb_build_object('home', ARRAY[nspname, proname], 'signature',
        CASE WHEN known.identity ~ '__dbt_backup' THEN '' ELSE p.oid::regprocedure::text END)
    INTO owner, probe
    FROM pg_proc p JOIN pg_namespace n ON n.oid = pronamespace WHERE p.oid = object.objid;
    rel := NULL;
ELSE
    SELECT relowner, jsonb_build_object('home', ARRAY[nspname, relname]) INTO owner, probe
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = COALESCE(rel, object.objid);
END IF;

IF kind = 'index' THEN
    -- On a new table, the server may by chance choose an old index's name for another. It cuts long names.
    probe := probe || (
        SELECT jsonb_build_object('marks', ARRAY[@index_shape],
            'alias', CASE WHEN columns IS NOT NULL OR own_name !~ '_idx[0-9]*$'
                OR octet_length(own_name) < 60 AND rtrim(own_name, '0123456789') <> (
                    SELECT format('%s_%s_idx', probe #>> '{home,1}', string_agg(attname, '_' ORDER BY attnum))
                    FROM pg_attribute WHERE attrelid = indexrelid)
                THEN 'index named ' || indexrelid::regclass END,
            'is_key', (SELECT true FROM pg_constraint WHERE conrelid = rel AND conindid = indexrelid AND contype <> 'f'))
        FROM pg_index, LATERAL (SELECT (parse_ident(COALESCE(moved ->> indexrelid::text, known.identity)))[2]) AS n (own_name)
        WHERE indexrelid = object.objid);
ELSIF rel IS NOT NULL THEN
    probe := probe || (
        SELECT jsonb_build_object('marks', ARRAY[mark], 'alias', alias,
            'spare', CASE kind WHEN 'sequence' THEN (SELECT relname FROM pg_class WHERE oid = objid) END,
            'index', CASE kind WHEN 'constraint' THEN (
                SELECT @index_shape FROM pg_constraint k JOIN pg_index ON indexrelid = conindid WHERE k.oid = objid) END)
        FROM (@marks) AS m WHERE classid = object.classid AND objid = object.objid LIMIT 1);
ELSIF kind IN ('view', 'materialized view') THEN
    relations := array_append(relations, object.objid);
END IF;
IF probe IS NULL THEN
    RAISE SQLSTATE 'DG004';
END IF;
item := jsonb_build_object('key', format('%s %s %s', object.classid, object.objid, object.objsubid),
    'kind', kind, 'name', known.identity, 'table', rel::regclass::text, 'probe', probe,
    'cascaded', rel IS DISTINCT FROM target, 'type', CASE kind WHEN 'other' THEN known.type END);
