-- What dbt-redshift's macros use and PostgreSQL lacks.
set allow_system_table_mods = on;

create or replace function pg_catalog.getdate() returns timestamp
    language sql as 'select localtimestamp(0)';

create or replace function pg_catalog.pg_get_late_binding_view_cols() returns setof record
    language plpgsql as 'begin end';

-- PostgreSQL has this itself from version 15.
do $$ begin
    create function pg_catalog.regexp_substr(text, text) returns text
        language sql as 'select substring($1, $2)';
exception when duplicate_function then
end $$;

create or replace view pg_catalog.svv_external_columns as
    select ''::text as schemaname, ''::text as tablename, ''::text as columnname,
           ''::text as external_type, 0 as columnnum
    where false;

grant select on pg_catalog.svv_external_columns to public;
