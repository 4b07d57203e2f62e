-- The parts of the relation rel. A part is back if its mark is, or else its alias. Names that the
-- server or dbt may choose anew are left out of marks.
SELECT 'pg_class'::regclass::oid AS classid, indexrelid AS objid, @index_shape AS mark,
    'index named ' || indexrelid::regclass AS alias
FROM pg_index WHERE indrelid = rel AND indisvalid
UNION ALL
SELECT tableoid, oid, regexp_replace(pg_get_constraintdef(oid), ' NOT VALID$', ''),
    CASE WHEN contype IN ('p', 'u', 'x') THEN 'index named ' || conindid::regclass ELSE 'constraint named ' || quote_ident(conname) END
FROM pg_constraint WHERE conrelid = rel
UNION ALL
SELECT tableoid, oid, 'statistics' || substring(pg_get_statisticsobjdef(oid), '(?: [(][a-z, ]+[)])? ON .*'),
    'statistics named ' || stxname
FROM pg_statistic_ext WHERE stxrelid = rel
UNION ALL
SELECT tableoid, oid, 'trigger ' || tgname, NULL FROM pg_trigger WHERE tgrelid = rel
UNION ALL
SELECT tableoid, oid, 'policy ' || polname, NULL FROM pg_policy WHERE polrelid = rel
UNION ALL
SELECT tableoid, oid, 'rule ' || rulename, NULL FROM pg_rewrite WHERE ev_class = rel
UNION ALL
SELECT tableoid, oid, 'publication ' || (SELECT pubname FROM pg_publication p WHERE p.oid = prpubid), NULL
FROM pg_publication_rel WHERE prrelid = rel
UNION ALL
SELECT tableoid, oid, 'default ' || (SELECT attname FROM pg_attribute WHERE attrelid = rel AND attnum = adnum), NULL
FROM pg_attrdef WHERE adrelid = rel
UNION ALL
SELECT classid, objid, 'sequence ' || (SELECT attname FROM pg_attribute WHERE attrelid = rel AND attnum = refobjsubid), NULL
FROM pg_depend
WHERE refclassid = 'pg_class'::regclass AND refobjid = rel AND refobjsubid > 0 AND classid = refclassid
    AND (SELECT true FROM pg_sequence WHERE seqrelid = objid)
