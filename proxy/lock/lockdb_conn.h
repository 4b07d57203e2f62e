/* One non-blocking connection to the lock database. While it is open, it reconnects by itself. */
#pragma once

#include <libpq-fe.h>
#include <uv.h>

/* libpq connects by blocking. Connections that share a connector take one pool thread in turn. */
struct lockdb_connector {
    bool busy;
};

struct lockdb_conn {
    /* The caller sets these. The functions are called from the loop. */
    char *setup_sql; /* run on each new session; it must last until the loop has ended */
    void (*on_change)(struct lockdb_conn *conn);
    void (*on_notice)(struct lockdb_conn *conn, const char *message);

    /* A later state is nearer to being able to send. */
    enum {
        LOCKDB_CLOSED,
        LOCKDB_AWAITING_CONNECTION, /* the session, and all its locks, are gone */
        LOCKDB_AWAITING_RESULT,
        LOCKDB_IDLE,
    } state;
    char *problem; /* set while connecting has failed, and not merely begun */

    struct lockdb_connector *connector;
    PGconn *connection;
    uv_poll_t *poll;
    uv_timer_t timer;
    unsigned failures;
    uv_work_t work;
    PGconn *fresh; /* these two belong to the thread pool while it connects */
    char *fresh_problem;
};

/* The connection starts closed. Its memory must last until the loop has ended. */
void lockdb_conn_init(struct lockdb_conn *conn, struct lockdb_connector *connector);
void lockdb_conn_destroy(struct lockdb_conn *conn);

/* Takes over the result of a first attempt: a connection, a problem, or neither. */
void lockdb_conn_open(struct lockdb_conn *conn, PGconn *connection, char *problem);
void lockdb_conn_close(struct lockdb_conn *conn);

/*
 * Call only when idle. The connection is idle again once the SQL has succeeded; a failure ends the
 * session. SQL that is going to wait must first raise a notice, or its silence counts as a failure.
 */
void lockdb_conn_send(struct lockdb_conn *conn, const char *sql);

/* Ends the session and starts another. */
void lockdb_conn_restart(struct lockdb_conn *conn);
