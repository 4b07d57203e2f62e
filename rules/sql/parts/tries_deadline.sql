-- lock_timeout counts afresh for each lock, and the attempt has one deadline for them all.
ignored := set_config('lock_timeout', CASE WHEN deadline IS NULL THEN 0
    ELSE GREATEST(1, ceil(1000 * extract(epoch FROM deadline - clock_timestamp()))) END::int::text, true);
