-- Follows FOR turn IN and a query for (class, key, shared, object), and takes each of those locks.
-- Processes of every version must agree on the classes, which count on from 1684302951:
--   1  a schema's oid. Whatever changes a table's row in pg_class shares it, and a GRANT on the
--      schema or on all of its tables has it alone.
--   2  a schema's oid, for such a GRANT that cannot wait for the first lock.
--   3  the oid of a table at either end of a foreign key.
--   4  the oid of a table whose privileges change.
--   5  the hash of the name of something that is being defined.
-- The classes 0 and 6 show whom a swap or a model waits for, as await_model.sql describes.
LOOP
    DECLARE
        class CONSTANT int := 1684302951 + turn.class;
        began CONSTANT timestamp with time zone := clock_timestamp();
    BEGIN
        CONTINUE WHEN CASE WHEN turn.shared THEN pg_try_advisory_xact_lock_shared(class, turn.key)
            ELSE pg_try_advisory_xact_lock(class, turn.key) END;
        PERFORM CASE WHEN turn.shared THEN pg_advisory_xact_lock_shared(class, turn.key)
            ELSE pg_advisory_xact_lock(class, turn.key) END;
        reports := reports || jsonb_build_object('event', 'catalog_waited', 'object', turn.object,
            'waited_ms', (1000 * extract(epoch FROM clock_timestamp() - began))::bigint);
    END;
END LOOP;
