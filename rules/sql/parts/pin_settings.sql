-- Gives the settings in pinned their values until the block ends.
FOREACH setting SLICE 1 IN ARRAY pinned LOOP
    IF current_setting(setting[1]) <> setting[2] THEN
        saved := saved || ARRAY[[setting[1], current_setting(setting[1])]];
        ignored := set_config(setting[1], setting[2], true);
    END IF;
END LOOP;
