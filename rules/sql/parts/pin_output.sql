-- Makes the text of a definition the same in every session, and exact.
pinned := ARRAY[
    ['DateStyle', 'ISO, MDY'], ['IntervalStyle', 'postgres'], ['TimeZone', 'UTC'],
    ['extra_float_digits', '3'], ['standard_conforming_strings', 'on'], ['array_nulls', 'on'],
    ['quote_all_identifiers', 'off'], ['bytea_output', 'hex'], ['transform_null_equals', 'off']];
@pin_settings
