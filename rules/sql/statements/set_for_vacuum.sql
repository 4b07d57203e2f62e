-- Changes the session's settings for one VACUUM, which SET LOCAL cannot precede. Behind a pooler it
-- changes nothing, since the next statement may reach another backend.
-- args: the pid from the start-up; whether warnings must be heard, since a skipped table shows only
-- as one; null, or how many ms the VACUUM may wait for a lock.
SELECT pg_catalog.set_config(pg_catalog.concat('ddlgate.', name), pg_catalog.current_setting(name), false),
    pg_catalog.set_config(name, value, false)
FROM (SELECT @arguments) AS given (args), LATERAL (
    SELECT 'client_min_messages', 'warning'
    WHERE args[2]::boolean
        AND pg_catalog.current_setting('client_min_messages') OPERATOR(pg_catalog.=) 'error'
    UNION ALL
    SELECT 'lock_timeout', args[3]
    WHERE COALESCE(NULLIF(pg_catalog.current_setting('lock_timeout')::interval, '0'), '1000 days')
        OPERATOR(pg_catalog.>) (args[3]::int OPERATOR(pg_catalog.*) interval '1 ms')
) AS wanted (name, value)
WHERE args[1] OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid()::pg_catalog.text
