/* What the server's ParameterStatus messages say of the connection. */
#pragma once

#include "parser/source.h"

struct parameters {
    struct dialect dialect;
    bool named_dbt; /* by its application_name */
    bool imitation; /* the server may only speak PostgreSQL's protocol, as CockroachDB does */

    int client_encoding;
    int server_encoding;
};

void parameters_init(struct parameters *parameters);
void parameters_set(struct parameters *parameters, const char *name, const char *value);
