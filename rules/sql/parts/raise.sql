-- Sends the report in item. INFO is sent whatever client_min_messages is, and hex whatever the
-- client's encoding can hold. Text that has no equivalent in UTF-8 goes as it is stored.
BEGIN
    ignored := pg_catalog.encode(pg_catalog.convert_to(item::pg_catalog.text, 'UTF8'), 'hex');
EXCEPTION WHEN OTHERS THEN
    ignored := pg_catalog.encode(
        pg_catalog.convert_to(item::pg_catalog.text, pg_catalog.getdatabaseencoding()), 'hex');
END;
RAISE INFO USING ERRCODE = 'DG001', MESSAGE = ignored;
