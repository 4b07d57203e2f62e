-- Sets definition to the statements that make object again, or to null if there are none.
granted_on := NULL;
CASE kind
WHEN 'index' THEN
    doomed_indexes := array_append(doomed_indexes, object.objid);
    item := item || jsonb_build_object('sql', pg_get_indexdef(object.objid));
    SELECT concat_ws(E'\n',
        (SELECT format('SET LOCAL default_tablespace = %I;', spcname) FROM pg_tablespace WHERE oid = reltablespace),
        -- A partitioned index prints with ONLY, and would then be invalid.
        CASE WHEN k.oid IS NULL THEN format('CREATE %sINDEX %I ON %s %s;', CASE WHEN indisunique THEN 'UNIQUE ' END,
            relname, rel::regclass, substring(probe #>> '{marks,0}', 'USING .*'))
        ELSE format('ALTER TABLE %s ADD CONSTRAINT %I %s;', rel::regclass, conname, pg_get_constraintdef(k.oid)) END,
        CASE WHEN k.oid IS NOT NULL THEN 'ALTER INDEX ' || known.identity || ' SET (' || @options || ');' END,
        CASE WHEN indisclustered THEN format('ALTER TABLE %s CLUSTER ON %I;', rel::regclass, relname) END,
        'COMMENT ON CONSTRAINT ' || quote_ident(conname) || ' ON ' || rel::regclass || ' IS '
            || quote_literal(obj_description(k.oid, 'pg_constraint')) || ';')
    INTO definition
    FROM pg_index JOIN pg_class c ON c.oid = indexrelid
        LEFT JOIN pg_constraint k ON conrelid = rel AND conindid = indexrelid AND contype IN ('p', 'u', 'x')
    WHERE indexrelid = object.objid;
WHEN 'constraint', 'foreign key' THEN
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s;', rel::regclass, conname, pg_get_constraintdef(oid))
    INTO definition FROM pg_constraint WHERE oid = object.objid;
WHEN 'view', 'materialized view' THEN
    SELECT concat_ws(E'\n',
        (SELECT format('SET LOCAL default_tablespace = %I;', spcname) FROM pg_tablespace WHERE oid = reltablespace),
        'CREATE ' || upper(kind) || ' ' || known.identity || concat(
            (SELECT ' USING ' || quote_ident(amname) FROM pg_am WHERE oid = relam), ' WITH (' || @options || ')')
            || E' AS\n' || rtrim(pg_get_viewdef(c.oid), ';') || CASE relkind WHEN 'm' THEN E'\nWITH NO DATA;' ELSE ';' END,
        (SELECT string_agg(format('COMMENT ON COLUMN %s.%I IS %L;', known.identity, attname, description), E'\n' ORDER BY attnum)
        FROM pg_attribute JOIN pg_description ON objoid = attrelid AND classoid = c.tableoid AND objsubid = attnum
        WHERE attrelid = c.oid)),
        relacl, 'TABLE ' || known.identity
    INTO definition, acl, granted_on FROM pg_class c WHERE oid = object.objid;
WHEN 'function' THEN
    SELECT pg_get_functiondef(oid) || ';', proacl, 'ROUTINE ' || known.identity
    INTO definition, acl, granted_on FROM pg_proc WHERE oid = object.objid AND prokind <> 'a';
WHEN 'trigger' THEN
    SELECT concat_ws(E'\n', pg_get_triggerdef(oid) || ';', 'ALTER TABLE ' || rel::regclass
        || CASE tgenabled WHEN 'D' THEN ' DISABLE' WHEN 'R' THEN ' ENABLE REPLICA' WHEN 'A' THEN ' ENABLE ALWAYS' END
        || ' TRIGGER ' || quote_ident(tgname) || ';')
    INTO definition FROM pg_trigger WHERE oid = object.objid;
WHEN 'policy' THEN
    SELECT @define_policy || ';' INTO definition FROM pg_policy WHERE oid = object.objid;
WHEN 'rule' THEN
    definition := pg_get_ruledef(object.objid);
WHEN 'statistics' THEN
    SELECT concat_ws(E'\n', pg_get_statisticsobjdef(oid) || ';',
        'ALTER STATISTICS ' || known.identity || ' SET STATISTICS ' || NULLIF(stxstattarget, -1) || ';')
    INTO definition FROM pg_statistic_ext WHERE oid = object.objid;
WHEN 'default' THEN
    SELECT format('ALTER TABLE ONLY %s ALTER COLUMN %I SET DEFAULT %s;', rel::regclass, attname, pg_get_expr(adbin, rel))
    INTO definition FROM pg_attrdef JOIN pg_attribute ON attrelid = adrelid AND attnum = adnum WHERE oid = object.objid;
WHEN 'publication' THEN
    IF current_setting('server_version_num')::int >= 150000 THEN
        SELECT concat((SELECT ' (' || string_agg(quote_ident(attname), ', ' ORDER BY attnum) || ')'
                FROM pg_attribute WHERE attrelid = rel AND attnum = ANY (prattrs)),
            ' WHERE (' || pg_get_expr(prqual, rel) || ')')
        INTO definition FROM pg_publication_rel WHERE oid = object.objid;
    END IF;
    SELECT format('ALTER PUBLICATION %I ADD TABLE ONLY %s%s;', pubname, rel::regclass, definition)
    INTO definition FROM pg_publication_rel r JOIN pg_publication p ON p.oid = prpubid WHERE r.oid = object.objid;
    -- Only a role that owns both the table and the publication may do this, and no user's code runs.
    owner := NULL;
WHEN 'sequence' THEN
    SELECT concat_ws(E'\n',
        CASE WHEN attidentity = '' THEN format('CREATE SEQUENCE %s AS %s %s OWNED BY %s.%I;',
            known.identity, seqtypid::regtype, options, rel::regclass, attname)
        ELSE format('ALTER TABLE %s ALTER COLUMN %2$I SET NOT NULL, ALTER COLUMN %2$I ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s);',
            rel::regclass, attname, CASE attidentity WHEN 'a' THEN 'ALWAYS' ELSE 'BY DEFAULT' END, known.identity, options) END,
        CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN
            'SELECT setval(' || quote_literal(known.identity) || ', ' || pg_sequence_last_value(seqrelid) || ');' END,
        (SELECT format('ALTER TABLE %s ALTER COLUMN %I SET DEFAULT %s;', rel::regclass, attname, pg_get_expr(adbin, rel))
        FROM pg_attrdef WHERE adrelid = rel AND adnum = attnum)),
        relacl, 'SEQUENCE ' || known.identity
    INTO definition, acl, granted_on
    FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid
        JOIN pg_depend ON classid = c.tableoid AND objid = c.oid AND refclassid = c.tableoid
        JOIN pg_attribute ON attrelid = refobjid AND attnum = refobjsubid,
        format('INCREMENT %s MINVALUE %s MAXVALUE %s START %s CACHE %s %sCYCLE', seqincrement, seqmin, seqmax,
            seqstart, seqcache, CASE WHEN NOT seqcycle THEN 'NO ' END) AS options
    WHERE seqrelid = object.objid;
ELSE
END CASE;
definition := definition || COALESCE((
    SELECT format(E'\nCOMMENT ON %s %s IS %L;', CASE kind WHEN 'foreign key' THEN 'CONSTRAINT'
        WHEN 'function' THEN 'ROUTINE' ELSE upper(kind) END, known.identity, description)
    FROM pg_description WHERE objoid = object.objid AND classoid = object.classid AND objsubid = 0), '');
