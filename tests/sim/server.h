/*
 * A warehouse with no data. It keeps PostgreSQL's rules for batches, transactions and savepoints,
 * and completes any statement with the tag of its first word, unless it is given trouble.
 */
#pragma once

#include "tests/sim/world.h"

#include <jansson.h>

/* What happens to the next few statements that contain a text. */
struct trouble {
    const char *on;
    unsigned times;
    const char *report;   /* JSON, raised as our SQL would */
    const char *notice;   /* the SQLSTATE of a notice to raise */
    const char *sqlstate; /* to fail with, or NULL */
    const char *message;
};

/* Zeroed means idle. */
struct server {
    struct trouble trouble;
    const char *stalls_on; /* the server stops at a text that starts with this word */

    /* The statements that have run: their first word, and "!" behind one that failed. */
    struct buffer history;

    bool in_block;
    bool failed;
    bool skipping;
    json_t *statements; /* texts by name */
    json_t *portals;
};

/* Answers what the peer has received. Returns whether there was anything. */
bool server_serve(struct server *server, struct peer *peer);
void server_free(struct server *server);

void client_send_query(struct peer *client, const char *sql);
void client_send_parse(struct peer *client, const char *name, const char *sql);

/* Bind, Execute and Sync. */
void client_send_run(struct peer *client, const char *name);
void client_send_extended(struct peer *client, const char *sql);
