-- Begins a turn of a loop over notes. It passes over a relation that is gone, or has its name back.
note := notes -> place;
@take_noted_role
label := note ->> 'name';
target := (note ->> 'old')::oid;
successor := to_regclass(label);
CONTINUE WHEN successor = target OR pg_table_is_visible(target) IS NULL;
