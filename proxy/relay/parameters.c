#include "proxy/relay/parameters.h"

#include "rules/engine/dbt.h"

#include <libpq-fe.h>

static void update_encoding(struct parameters *parameters)
{
    /* With SQL_ASCII on either side nothing is converted, and the server reads its own encoding. */
    int no_conversion = pg_char_to_encoding("SQL_ASCII");
    bool converted = parameters->client_encoding != no_conversion &&
                     parameters->server_encoding != no_conversion;
    struct dialect *dialect = &parameters->dialect;

    dialect->encoding_id = converted ? parameters->client_encoding : parameters->server_encoding;
    dialect->encoding = pg_encoding_to_char(dialect->encoding_id);
    dialect->character_size = PQmblenBounded;
    /* PostgreSQL bars an encoding from servers exactly when trailing bytes can look like ASCII. */
    dialect->ascii_in_characters = !pg_valid_server_encoding_id(dialect->encoding_id);
}

static void set_encoding(struct parameters *parameters, int *encoding, const char *name)
{
    int id = pg_char_to_encoding(name);

    if (id >= 0)
        *encoding = id;
    update_encoding(parameters);
}

/* PostgreSQL's own versions have had two numbers since 10. */
static bool has_three_numbers(const char *version)
{
    const char *dot = strchr(version, '.');

    return dot && dot[1 + strspn(dot + 1, "0123456789")] == '.';
}

void parameters_init(struct parameters *parameters)
{
    parameters->server_encoding = pg_char_to_encoding("UTF8");
    set_encoding(parameters, &parameters->client_encoding, "UTF8");
}

void parameters_set(struct parameters *parameters, const char *name, const char *value)
{
    struct dialect *dialect = &parameters->dialect;

    if (strcmp(name, "application_name") == 0) {
        parameters->named_dbt = dbt_is_application_name(value);
    } else if (strcmp(name, "client_encoding") == 0) {
        set_encoding(parameters, &parameters->client_encoding, value);
    } else if (strcmp(name, "server_encoding") == 0) {
        set_encoding(parameters, &parameters->server_encoding, value);
    } else if (strcmp(name, "standard_conforming_strings") == 0) {
        dialect->backslash_escapes = dialect->redshift || strcmp(value, "on") != 0;
    } else if (strcmp(name, "padb_version") == 0 ||
               (strcmp(name, "server_version") == 0 && strcmp(value, "8.0.2") == 0)) {
        dialect->redshift = dialect->backslash_escapes = true;
    } else if (strcmp(name, "server_version") == 0) {
        parameters->imitation = has_three_numbers(value);
    }
}
