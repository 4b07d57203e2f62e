-- Runs a query of ours where its failure could not be undone. statements/read_answer.sql gives its value.
-- args: null; the query.
DECLARE
    answer pg_catalog.text;
BEGIN
    EXECUTE args[2] INTO answer;
    PERFORM set_config('ddlgate.answer', answer, true);
END;
