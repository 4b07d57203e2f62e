-- A skipped table shows only as a warning, which the session may have turned off.
SELECT pg_catalog.set_config('client_min_messages', 'warning', false),
    pg_catalog.set_config('ddlgate.was_quiet', 'on', false)
WHERE pg_catalog.current_setting('client_min_messages') OPERATOR(pg_catalog.=) 'error'
