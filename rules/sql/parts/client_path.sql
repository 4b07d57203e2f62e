-- DDL runs on the client's own search path, because its event triggers may rely on that.
ignored := pg_catalog.set_config('search_path', client_path, true);
