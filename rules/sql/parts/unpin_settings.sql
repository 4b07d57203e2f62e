-- Gives the client's own settings back, for work that is done in its name.
FOREACH setting SLICE 1 IN ARRAY saved LOOP
    ignored := set_config(setting[1], setting[2], true);
END LOOP;
saved := '{}';
