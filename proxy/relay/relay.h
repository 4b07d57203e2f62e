/* The phase after login, in which plans are carried out. docs/architecture.md tells how. */
#pragma once

#include "proxy/wire/conn.h"

/* Called as the server accepts the login. What it sends next, the relay reads. */
void relay_start(struct conn *conn, const char *application_name);

enum cancel_route {
    CANCEL_DONE,       /* the statement was still waiting here */
    CANCEL_TO_ADDRESS, /* forward it to the server that *address now holds */
    CANCEL_TO_ANY,     /* the key is not one of ours, but may be another replica's */
};

/* key is the pid and the secret, as BackendKeyData gave them. */
enum cancel_route relay_cancel(struct slice key, struct sockaddr_storage *address);
