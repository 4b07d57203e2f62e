-- Shares a schema's lock, which parts/take_turns.sql describes. args: the schema.
SELECT pg_catalog.pg_advisory_xact_lock_shared(1684302952,
    pg_catalog.to_regnamespace(pg_catalog.quote_ident((@arguments)[1]))::pg_catalog.oid::int)
