-- Runs a nested block, which gets the present value of args as its own.
PERFORM pg_catalog.set_config('ddlgate.arguments', args::pg_catalog.text, true);
EXECUTE $text$@block$text$;
