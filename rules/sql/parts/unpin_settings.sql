-- Gives the client's own settings back: at the block's end, or for work that is done in its name.
IF saved IS NOT NULL THEN
    FOREACH setting SLICE 1 IN ARRAY saved LOOP
        ignored := set_config(setting[1], setting[2], true);
    END LOOP;
    saved := NULL;
END IF;
ignored := concat(set_config('jit', client_planner[1], true),
    set_config('plan_cache_mode', client_planner[2], true),
    set_config('enable_nestloop', client_planner[3], true),
    set_config('enable_indexscan', client_planner[4], true));
