-- The DO block around a body that does the usual case and then returns. If the body does not return,
-- or fails, a longer block runs with the same args. The server compiles that block only then.
-- The body runs under the client's search path, so it must qualify every name and operator.
DO LANGUAGE plpgsql $ddlgate$
DECLARE
    args pg_catalog.text[];
BEGIN
    BEGIN
        args := @arguments;
        @body
    EXCEPTION WHEN OTHERS THEN
    END;
    @otherwise
END
$ddlgate$
