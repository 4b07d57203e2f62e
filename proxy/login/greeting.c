#include "proxy/login/greeting.h"

#include "proxy/config/settings.h"
#include "proxy/lock/lockdb.h"
#include "proxy/login/cancel.h"
#include "proxy/login/login.h"
#include "proxy/net/address.h"
#include "proxy/net/tls.h"
#include "proxy/wire/message.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>

/* Twice the most connections that RDS or Redshift allows. */
#define CLIENT_LIMIT 10000
/* Descriptors for the log, the loop, the lock database, HTTP and name look-ups. */
#define RESERVED_DESCRIPTORS 40

static unsigned client_limit;
static char *(*reason_to_refuse)(void);

struct greeting {
    struct conn *conn;
    bool direct_tls;
    bool declined_gss;
};

unsigned greeting_set_limit(void)
{
    struct rlimit files = {};

    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    /* A client takes two descriptors. A fifth are kept for cancel requests and for refusals. */
    rlim_t reserved = RESERVED_DESCRIPTORS + settings.vacuum_slots +
                      (settings.lock_url ? LOCKDB_SESSION_LIMIT : 0);
    rlim_t usable = files.rlim_cur > reserved ? files.rlim_cur - reserved : 0;
    client_limit = (unsigned)MAX(MIN(usable / 5 * 2, CLIENT_LIMIT), 1);
    return client_limit;
}

void greeting_set_guard(char *(*guard)(void))
{
    reason_to_refuse = guard;
}

static void answer(struct conn *conn, const char *letter)
{
    stream_write(conn->client, slice_of(letter));
}

static void on_encryption_request(struct greeting *greeting, const struct startup *request)
{
    struct conn *conn = greeting->conn;
    bool gss = request->kind == STARTUP_GSS_REQUEST;
    struct slice following = slice_from(pump_backlog(&conn->requests), request->packet.length);

    if (startup_read(following).kind == STARTUP_TERMINATE) {
        conn_finish(conn);
    } else if (conn->client->tls || (gss && greeting->declined_gss)) {
        conn_fail(conn, "08P01", "the client asked for encryption twice");
    } else if (gss) {
        greeting->declined_gss = true;
        answer(conn, "N");
    } else if (request->kind == STARTUP_DIRECT_TLS) {
        greeting->direct_tls = true;
        stream_start_tls(conn->client, tls_for_client(), request->packet);
    } else if (following.length) {
        /* Anyone on the path could have added this plaintext, to have it taken as the client's. */
        conn_fail(conn, "08P01", "unencrypted data followed the request for TLS");
    } else {
        answer(conn, "S");
        stream_start_tls(conn->client, tls_for_client(), (struct slice){});
    }
}

static void on_login(struct conn *conn, const struct startup *startup)
{
    struct sockaddr_storage address = stream_peer(conn->client);
    struct endpoint peer = address_endpoint(&address);
    bool remote = !endpoint_is_loopback(&peer);
    char *refusal = reason_to_refuse ? reason_to_refuse() : NULL;

    conn->user = xstrndup(startup->user, 127);
    conn->database = xstrndup(startup->database, 127);
    if (conns_count() > client_limit)
        conn_fail(conn, "53300", "too many clients: the limit is %u", client_limit);
    else if (remote && !conn->client->tls && !settings.allow_plaintext)
        conn_fail(
            conn, "28000",
            "a client at %s must use TLS; set sslmode, or start ddlgate with --allow-plaintext",
            peer.host);
    else if (refusal)
        conn_fail(conn, "08004", "%s", refusal);
    else
        login_start(conn, startup, remote);
    free(refusal);
}

/* As PostgreSQL does, sends nothing to a peer that would not understand an error. */
static void on_foreign_protocol(struct conn *conn)
{
    conn_drop_client(conn);
    conn_fail(conn, "08P01", "this is not a PostgreSQL client");
}

static void on_packet(struct greeting *greeting, const struct startup *startup)
{
    struct conn *conn = greeting->conn;

    /* Without ALPN, this could be a client of some other protocol that was steered here. */
    if (greeting->direct_tls && !tls_has_alpn(conn->client->tls))
        conn_fail(conn, "08P01", "direct TLS needs the ALPN protocol \"postgresql\"");
    else if (startup->kind == STARTUP_TERMINATE)
        conn_finish(conn);
    else if (startup->kind == STARTUP_FOREIGN)
        on_foreign_protocol(conn);
    else if (startup->kind == STARTUP_INVALID)
        conn_fail(conn, "08P01", "%s", startup->problem);
    else if (startup->kind == STARTUP_CANCEL)
        cancel_start(conn, startup);
    else if (startup->kind == STARTUP_LOGIN)
        on_login(conn, startup);
    else
        on_encryption_request(greeting, startup);
}

static void on_client_gone(struct conn *conn)
{
    const struct stream *client = conn->client;

    /* A client that merely connects and leaves is a health check, and is not logged. */
    if (client && client->tls && client->error) {
        conn_emit(conn, EVENT_TLS_FAILED,
                  json_pack("{s:s,s:s}", "reason", client->error, "hint",
                            "the client may not trust ddlgate's certificate"));
    }
    conn_finish(conn);
}

static void advance(void *state)
{
    struct greeting *greeting = state;
    struct conn *conn = greeting->conn;
    struct startup startup = startup_read(pump_backlog(&conn->requests));

    if (conn->client && startup.kind != STARTUP_INCOMPLETE) {
        on_packet(greeting, &startup);
        pump_consume(&conn->requests, startup.packet.length);
        conn_poke(conn);
    } else if (!conn->client || conn->client->ended) {
        on_client_gone(conn);
    }
    if (conn->state != greeting)
        free(greeting);
}

void greeting_refuse(int fd, const char *cause)
{
    char *text = xformat("cannot take another client: %s", cause);
    struct buffer error = {};

    event_emit(EVENT_ACCEPT_FAILED, json_pack("{s:s}", "reason", cause));
    write_error(&error, "FATAL", "53300", text, false);
    send(fd, error.data, error.length, MSG_NOSIGNAL);
    buffer_free(&error);
    free(text);
}

void greeting_start(int fd)
{
    static const struct phase phase = {NULL, NULL, advance, free};
    struct conn *conn = conn_open(fd);
    struct greeting *greeting = xalloc(sizeof(*greeting));

    greeting->conn = conn;
    conn_enter(conn, &phase, greeting);
    if (conns_count() > client_limit + client_limit / 4 + 1)
        conn_fail(conn, "53300", "too many clients: the limit is %u", client_limit);
    conn_advance(conn);
}
