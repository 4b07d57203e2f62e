/* One non-blocking connection to the lock database, which mends itself. */
#pragma once

#include <libpq-fe.h>
#include <stdbool.h>
#include <uv.h>

struct link {
    /* Both are called from the loop. */
    void (*on_change)(struct link *link);
    void (*on_notice)(struct link *link, const char *message);

    enum {
        LINK_AWAITING_CONNECTION, /* the session, and all its locks, are gone */
        LINK_IDLE,
        LINK_AWAITING_RESULT,
    } state;
    char *problem; /* set while connecting has failed, and not merely begun */

    PGconn *connection;
    uv_poll_t *poll;
    uv_timer_t timer;
    unsigned failures;
    bool stopped;
    uv_work_t work;
    PGconn *fresh; /* these two belong to the thread pool while it connects */
    char *fresh_problem;
};

/* Takes over the result of a first attempt: a connection, a problem, or neither. */
void link_start(struct link *link, PGconn *connection, char *problem);

/*
 * Only when idle. The link is idle again once it has succeeded; failure ends the session. SQL that
 * is going to wait must first raise a notice, or its silence counts as failure.
 */
void link_send(struct link *link, const char *sql);

/* Ends the session and starts another. */
void link_restart(struct link *link);

/* The link's memory must last until the loop has ended. */
void link_stop(struct link *link);
