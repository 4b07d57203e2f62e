-- Declines unless the drop of a seed would succeed, and would take something that can be kept.
-- args: the table.
BEGIN
    IF current_setting('transaction_read_only')::boolean OR NOT @is_worth_keeping OR NOT EXISTS (
        SELECT FROM pg_class WHERE oid = target AND pg_has_role(relowner, 'USAGE'))
    THEN
        RAISE SQLSTATE 'DG002';
    END IF;
END;
