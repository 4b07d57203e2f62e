-- Whether the lock l is in the way of the one that lock_statement.sql takes.
(exclusive OR l.mode NOT IN ('AccessShareLock', 'RowShareLock', 'RowExclusiveLock'))
