-- Makes the text of a definition exact, and the same in every session, until the block ends.
FOREACH setting SLICE 1 IN ARRAY ARRAY[
    ['DateStyle', 'ISO, MDY'], ['IntervalStyle', 'postgres'], ['TimeZone', 'UTC'],
    ['extra_float_digits', '3'], ['standard_conforming_strings', 'on'], ['array_nulls', 'on'],
    ['quote_all_identifiers', 'off'], ['bytea_output', 'hex'], ['transform_null_equals', 'off']]
LOOP
    IF current_setting(setting[1]) <> setting[2] THEN
        saved := ARRAY[[setting[1], current_setting(setting[1])]] || saved;
        ignored := set_config(setting[1], setting[2], true);
    END IF;
END LOOP;
