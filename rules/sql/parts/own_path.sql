ignored := pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true);
