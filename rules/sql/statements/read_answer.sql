-- Gives the answer of ask_safely.sql or check_staging.sql, if the block has left one.
SELECT pg_catalog.current_setting('ddlgate.answer', true)
