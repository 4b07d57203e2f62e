/* Tells the event sinks how far a connection has got with dbt's current node. */
#pragma once

#include "proxy/wire/conn.h"
#include "proxy/wire/transaction.h"

struct progress {
    bool has_work; /* a statement of the node's has been sent since the last transaction ended */
    bool failed;   /* the last transaction that had any */
};

/* The connection sends a text of this node, which may be NULL. Returns whether that is a change. */
bool progress_on_text(struct progress *progress, struct conn *conn, const char *node);
void progress_on_fate(struct progress *progress, const struct conn *conn, enum fate fate);

/* The client has left. The connection keeps the node's name, for the log. */
void progress_on_leave(struct progress *progress, const struct conn *conn, bool work_is_lost);
