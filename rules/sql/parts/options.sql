-- The options of the relation c, as WITH and SET take them.
(SELECT string_agg(format('%I = %L', option_name, option_value), ', ') FROM pg_options_to_table(c.reloptions))
