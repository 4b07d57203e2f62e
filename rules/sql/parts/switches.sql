-- The settings of the relation rel that a new table would lack, each with the ALTER TABLE action
-- that sets it.
SELECT switch.* FROM pg_class, LATERAL (VALUES
    ('policy', CASE WHEN relrowsecurity THEN 'row security' END, 'ENABLE ROW LEVEL SECURITY'),
    ('policy', CASE WHEN relforcerowsecurity THEN 'forced row security' END, 'FORCE ROW LEVEL SECURITY'),
    ('replica identity', CASE WHEN relkind IN ('r', 'p') AND relreplident <> 'd' THEN 'replica identity' END,
        'REPLICA IDENTITY ' || CASE relreplident WHEN 'f' THEN 'FULL' WHEN 'n' THEN 'NOTHING' WHEN 'i' THEN (
            SELECT 'USING INDEX ' || quote_ident(i.relname) FROM pg_index JOIN pg_class i ON i.oid = indexrelid
            WHERE indrelid = rel AND indisreplident) END)) AS switch (kind, mark, action)
WHERE oid = rel AND mark IS NOT NULL AND action IS NOT NULL
