-- Undoes hear_warnings.sql.
SELECT pg_catalog.set_config('client_min_messages', 'error', false),
    pg_catalog.set_config('ddlgate.was_quiet', '', false)
WHERE pg_catalog.current_setting('ddlgate.was_quiet', true) OPERATOR(pg_catalog.=) 'on'
