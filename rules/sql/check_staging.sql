-- Runs ahead of a commit between a model's staging and its lock. What a transaction has written, as by
-- taking rows from a queue, cannot be brought back later. So this is the last chance to refuse its rows.
--
-- If nothing was written, statements/read_answer.sql gives "unwritten", and "read" with a schema's oid
-- for each table that has been read and that may be the model.
-- args: null; those of statements/note_marks.sql; the marks so far.
DECLARE
    marks CONSTANT pg_catalog.text[] := string_to_array(
        args[4] || ',' || COALESCE(current_setting('ddlgate.marks', true), ''), ',');
    reads pg_catalog.text[];
    label pg_catalog.text;
BEGIN
    reads := ARRAY(
        SELECT 'read ' || relnamespace FROM pg_class
        WHERE relname BETWEEN args[2]::name AND args[3]::name AND relpersistence <> 't'
            AND oid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid()));
    IF NOT @has_written THEN
        PERFORM set_config('ddlgate.answer', array_to_string('unwritten'::text || reads, ','), true);
        EXIT body;
    END IF;

    -- A name that dbt has cut short may be that of several models.
    SELECT nspname || '.' || typname INTO label FROM pg_type JOIN pg_namespace n ON n.oid = typnamespace
    WHERE typname = args[2]::name AND args[2] = args[3] AND pg_has_role(typowner, 'USAGE')
        AND 'read ' || typnamespace = ANY (marks || reads) AND pg_type.xmin::text <> ALL (marks);
    IF FOUND THEN
        RAISE serialization_failure USING MESSAGE = format(
            'ddlgate: another job has built %s since this one began to stage its rows; run the model again', label);
    END IF;
END;
