-- Gives a row if this transaction has written a table that is not temporary.
SELECT 1 WHERE @has_written
