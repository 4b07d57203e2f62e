/* The packets that open a connection. They have a length, but no type. */
#pragma once

#include "base/buffer.h"

/* PostgreSQL's own limit is 10,000 bytes, but Redshift's drivers put tokens in the packet. */
#define STARTUP_LIMIT (32 * KIB)

enum startup_kind {
    STARTUP_INCOMPLETE,
    STARTUP_INVALID,
    STARTUP_FOREIGN,   /* not this protocol at all */
    STARTUP_TERMINATE, /* the client leaves without having begun, as node-postgres can */
    STARTUP_DIRECT_TLS,
    STARTUP_SSL_REQUEST,
    STARTUP_GSS_REQUEST,
    STARTUP_CANCEL,
    STARTUP_LOGIN,
};

/* The strings and slices borrow from the input. */
struct startup {
    enum startup_kind kind;
    const char *problem; /* if invalid */
    struct slice packet;
    struct slice key; /* of a cancel request */
    const char *user;
    const char *database;
    const char *application_name;
};

struct startup startup_read(struct slice input);

/* Adds the client's start-up packet to out, without any request for compression. */
void startup_write(struct buffer *out, struct slice packet);
