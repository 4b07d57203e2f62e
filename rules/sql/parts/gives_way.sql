-- Whether target is to be moved aside, in the mode of begin_swap.sql that args[2] names.
(CASE WHEN args[2] = 'yield if secured' THEN EXISTS (
    SELECT FROM pg_class WHERE oid = target AND relkind = 'r' AND (relrowsecurity OR @reading_policies <> '{}'))
ELSE @is_kept END)
