-- The status of the transaction writer, a recent 32-bit id: committed, aborted or in progress.
(SELECT txid_status(horizon + (writer::text::bigint - horizon + 2147483648 & 4294967295) - 2147483648)
FROM txid_snapshot_xmax(txid_current_snapshot()) AS horizon WHERE writer::text::bigint > 2)
