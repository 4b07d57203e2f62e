/*
 * One client and its one server connection. What they say to each other is up to the current
 * phase: greeting, then login or cancel, then relay.
 *
 * Every event ends in conn_advance(), which lets the phase act on whatever has changed. Nothing is
 * torn down anywhere else, so a phase may end its connection from any of its callbacks.
 */
#pragma once

#include "proxy/observe/log.h"
#include "proxy/wire/pump.h"

struct phase {
    frame_handler *on_request; /* either may be NULL, to hold everything */
    frame_handler *on_reply;
    void (*advance)(void *state);
    void (*end)(void *state);
};

struct conn {
    struct stream *client; /* NULL once it is gone */
    struct stream *server; /* NULL until it is reached */
    struct pump requests;
    struct pump replies;
    bool logged_in; /* until then, the login deadline runs */
    unsigned login_deadline_s;

    /* For the log. */
    uint64_t id;
    uint32_t pid;
    char *user;
    char *database;
    char *node;

    const struct phase *phase;
    void *state;
    bool finished;
    bool advancing;
    bool again;
    bool closed;
    unsigned references;
    uv_timer_t timer;
    uv_idle_t next_iteration;
    uv_timer_t gather_timer;
    struct conn *prev, *next;
};

/* Takes over a client's socket. Give the connection a phase, then advance it. */
struct conn *conn_open(int fd);

/* Ends the connection unless login has finished this long from now. */
void conn_set_login_deadline(struct conn *conn, unsigned seconds);

/* The caller sees to the state of the phase before. */
void conn_enter(struct conn *conn, const struct phase *phase, void *state);
void conn_attach_server(struct conn *conn, struct stream *server);

/* Safe to call from anywhere, even from within itself. */
void conn_advance(struct conn *conn);

/* From within a phase's callback: has the phase advanced once more before the loop goes on. */
static inline void conn_poke(struct conn *conn)
{
    conn->again = true;
}

/* Advances the connection at this loop time. Only after login. */
void conn_wake_at(struct conn *conn, uint64_t time);

/* Closes the client's leg now. */
void conn_drop_client(struct conn *conn);

/* At the next advance, ends the phase, and closes once the client has what is queued for it. */
void conn_finish(struct conn *conn);

/* Logs why, and sends the client a FATAL error if the protocol allows one here. */
void conn_complain(struct conn *conn, const char *sqlstate, const char *format, ...)
    PRINTF_LIKE(3, 4);
#define conn_fail(conn, ...) (conn_complain(conn, __VA_ARGS__), conn_finish(conn))

/* Logs that the warehouse has refused the login, whether at the password or after it. */
void conn_on_login_refused(const struct conn *conn, const char *sqlstate);

/* The fields that begin an event of this connection. node may be NULL. */
json_t *conn_describe(const struct conn *conn, const char *node);

/* Emits an event with node, conn, pid, user and database first. Takes over fields, which win. */
void conn_emit(const struct conn *conn, enum event event, json_t *fields);

/* Keeps the memory, backlogs included, while another thread uses it. */
void conn_ref(struct conn *conn);
void conn_unref(struct conn *conn);

/* How many connections are open, and how many there have ever been. */
size_t conns_count(void);
uint64_t conns_accepted(void);

/* For stopping. on_none is called whenever the last connection has closed. */
void conns_watch(void (*on_none)(void));
void conns_drop_clients(void);
void conns_abort(void);
