-- Undoes set_for_vacuum.sql.
SELECT pg_catalog.set_config(name, pg_catalog.current_setting(saved), false),
    pg_catalog.set_config(saved, '', false)
FROM (VALUES ('client_min_messages', 'ddlgate.client_min_messages'),
    ('lock_timeout', 'ddlgate.lock_timeout')) AS changed (name, saved)
WHERE pg_catalog.current_setting(saved, true) OPERATOR(pg_catalog.<>) ''
