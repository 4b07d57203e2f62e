-- Releases a model's lock. Behind a pooler it has ended with its transaction.
-- args: the key; the pid from the start-up; whether the lock is known to be held exactly once.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    args CONSTANT pg_catalog.text[] := @arguments;
    key CONSTANT bigint := args[1];
    released boolean := args[2] OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid()::pg_catalog.text;
BEGIN
    IF released AND args[3]::boolean THEN
        released := pg_catalog.pg_advisory_unlock(key);
        RETURN;
    END IF;
    WHILE released LOOP
        SELECT pg_catalog.pg_advisory_unlock(key) INTO released FROM pg_catalog.pg_lock_status()
        WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid() AND locktype OPERATOR(pg_catalog.=) 'advisory'
            AND key OPERATOR(pg_catalog.=) (classid::bigint OPERATOR(pg_catalog.<<) 32 OPERATOR(pg_catalog.|) objid::bigint);
    END LOOP;
EXCEPTION WHEN OTHERS THEN
END
$ddlgate$
