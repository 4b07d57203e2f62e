-- Gives the value of the query that ask_safely.sql has run, unless that has failed.
SELECT pg_catalog.current_setting('ddlgate.answer', true)
