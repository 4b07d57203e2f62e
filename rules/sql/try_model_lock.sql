-- Takes a model's lock if it is free and there is nothing else to check.
-- args: those of await_model.sql, which runs otherwise.
IF args[6]::boolean OR args[8] IS NOT NULL OR args[15] IS NOT NULL
    OR args[3] OPERATOR(pg_catalog.<>) pg_catalog.pg_backend_pid()::pg_catalog.text
    OR pg_catalog.current_setting('transaction_isolation') OPERATOR(pg_catalog.<>) 'read committed'
THEN
ELSIF pg_catalog.pg_try_advisory_lock(args[2]::bigint) THEN
    RETURN;
END IF;
