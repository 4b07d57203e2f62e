-- Sets views, the views to keep, and wanted, all that is to be locked, in the order in which a
-- reader locks it: a view ahead of what it reads, and a table ahead of what its policies read.
views := '{}';
wanted := ARRAY[target];
IF has_dependents AND keeps_views THEN
    views := ARRAY(SELECT oid FROM (@direct_views) AS direct WHERE obstacle IS NULL);
END IF;
IF cardinality(views) > 1 THEN
    views := ARRAY(
        WITH RECURSIVE above (oid, height) AS (
            SELECT unnest(views), 1
            UNION
            SELECT readers.oid, height + 1 FROM above, LATERAL (
                SELECT r.ev_class FROM pg_depend d JOIN pg_rewrite r ON r.oid = d.objid
                WHERE d.refclassid = 'pg_class'::regclass AND d.refobjid = above.oid
                    AND d.classid = 'pg_rewrite'::regclass AND r.ev_class <> above.oid OFFSET 0) AS readers (oid)
            WHERE height < 50)
        SELECT oid FROM above GROUP BY oid HAVING min(height) = 1 ORDER BY max(height) DESC, oid);
END IF;
IF has_dependents AND keeps_policies THEN
    wanted := ARRAY(
        SELECT DISTINCT c.oid FROM pg_policy p JOIN pg_class c ON c.oid = p.polrelid
        WHERE p.oid = ANY (@reading_policies) AND c.oid <> target AND pg_has_role(c.relowner, 'USAGE')
            AND has_schema_privilege(c.relnamespace, 'USAGE')) || wanted;
END IF;
wanted := views || wanted;
