-- Opens a loop that takes locks all or none, and that tries_end.sql closes. First comes
-- the attempt, which runs tries_deadline.sql ahead of each lock. The body declares:
--   queued     whether to wait in the server's lock queue, as a statement does by itself;
--   exclusive  the mode of the locks, as for lock_statement.sql;
--   label      the name to log;
--   attempted  which receives the time at which the last attempt began.
-- tries_missed.sql ends the attempt. After it the body sets contested, the relations that the
-- attempt wanted, and may set beneath, those that it only reads.
DECLARE
    began CONSTANT timestamp with time zone := clock_timestamp();
    give_up CONSTANT timestamp with time zone := began + NULLIF(client_timeout::interval, '0');
    report_at timestamp with time zone := began;
    deadline timestamp with time zone;
    patience interval := '100 ms';
    crossed boolean;
    contested pg_catalog.oid[];
    beneath pg_catalog.oid[];
BEGIN
    LOOP
        attempted := clock_timestamp();
        deadline := LEAST(give_up, CASE WHEN NOT queued THEN attempted + patience END);
        crossed := false;
        BEGIN
