-- A hook may have changed the role since note was made. The block's end gives the present one back.
IF note ->> 'role' <> current_setting('role') THEN
    saved := ARRAY[['role', current_setting('role')]] || saved;
    ignored := set_config('role', note ->> 'role', true);
END IF;
