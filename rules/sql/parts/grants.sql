-- The grants in acl and on the columns of rel, as statements on granted_on. The grantor is null
-- where it is the owner.
SELECT NULLIF(a.grantor, owner)::regrole::text AS grantor, a.grantee = owner AS to_owner, attname, min(ordinality) AS place,
    array_agg(concat_ws(' ', 'grant', a.grantee, privilege_type, is_grantable, attname)) AS marks,
    format('%s on %s to %s', string_agg(privilege_type || columns.list, ', '), substring(granted_on, ' (.*)'), grantee.name) AS name,
    format('GRANT %s ON %s TO %s%s;', string_agg(privilege_type || columns.list, ', '), granted_on,
        CASE a.grantee WHEN owner THEN 'CURRENT_USER' ELSE grantee.name END,
        CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END) AS statement
FROM (SELECT NULL::name, acl UNION ALL SELECT attname, attacl FROM pg_attribute
        WHERE attrelid = rel AND attacl IS NOT NULL AND NOT attisdropped) AS lists (attname, entries),
    aclexplode(entries) WITH ORDINALITY AS a,
    COALESCE(' (' || quote_ident(attname) || ')', '') AS columns (list),
    COALESCE(NULLIF(a.grantee, 0)::regrole::text, 'PUBLIC') AS grantee (name)
GROUP BY a.grantor, a.grantee, grantee.name, attname, is_grantable
