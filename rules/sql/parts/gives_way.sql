-- Whether target is to be moved aside, by the args of begin_swap.sql.
(args[2] = 'seed' AND @is_worth_keeping OR args[4]::boolean AND @is_kept)
