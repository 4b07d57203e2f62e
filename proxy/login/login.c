#include "proxy/login/login.h"

#include "proxy/config/settings.h"
#include "proxy/login/scram.h"
#include "proxy/login/scram_login.h"
#include "proxy/net/clock.h"
#include "proxy/net/dial.h"
#include "proxy/net/tls.h"
#include "proxy/relay/relay.h"
#include "proxy/wire/message.h"

#include <stdlib.h>

/* For all of a login's messages in both directions. One may be a token of several kilobytes. */
#define LOGIN_LIMIT (128 * KIB)

/*
 * The client's connect_timeout and the server's authentication_timeout normally end a login, as on
 * a direct connection. This is only a backstop: the highest value that the server's setting takes.
 */
#define LOGIN_DEADLINE_S 600

/* A client that leaves after waiting this long for the warehouse has probably timed out. */
#define SLOW_DIAL_MS 1000

struct login {
    struct conn *conn;
    struct buffer packet;
    bool remote;
    uint64_t started_at;
    struct dial *dial;
    bool challenged; /* the warehouse has asked for some proof */
    bool retry_in_plaintext;
    bool negotiated;  /* the client has had a NegotiateProtocolVersion, and takes no second */
    bool hid_binding; /* the next message is the answer to an offer of SCRAM without -PLUS */
    struct scram_login *scram_login;
    size_t bytes;
};

static void end(void *state)
{
    struct login *login = state;

    dial_cancel(login->dial);
    scram_login_end(login->scram_login);
    buffer_free(&login->packet);
    free(login);
}

static void on_dialled(void *owner, struct stream *server, const char *problem)
{
    struct login *login = owner;
    struct conn *conn = login->conn;
    struct buffer out = {};

    login->dial = NULL;
    if (server) {
        conn_attach_server(conn, server);
        startup_write(&out, buffer_slice(&login->packet));
        pump_emit(&conn->requests, &out);
    } else {
        conn_fail(conn, "08001", "%s", problem);
    }
    conn_advance(conn);
}

/* Returns FORWARD when the frame is whole and within the limit. */
static enum verdict admit_frame(struct login *login, const struct frame *frame)
{
    if (login->bytes + HEADER_SIZE + frame->length > LOGIN_LIMIT) {
        conn_fail(login->conn, "54000", "the login exchange is larger than %zu KiB",
                  LOGIN_LIMIT / KIB);
        return HOLD;
    }
    return frame_is_whole(frame) ? FORWARD : COLLECT;
}

static enum verdict count_frame(struct login *login, const struct frame *frame,
                                enum verdict verdict)
{
    if (verdict != HOLD)
        login->bytes += HEADER_SIZE + frame->length;
    return verdict;
}

/*
 * SCRAM's flag "y" says that the client could bind the channel but saw no offer. The server did
 * make one, and would refuse. The flag cannot be changed, since the client's proof covers it.
 */
static enum verdict on_unbound_scram(struct login *login, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};

    login->hid_binding = false;
    read_string(&reader); /* the mechanism */
    read_u32(&reader);    /* the length of what follows */
    if (read_byte(&reader) != 'y')
        return FORWARD;
    conn_fail(login->conn, "28000",
              "this client reached ddlgate without TLS but says that it supports SCRAM channel "
              "binding, which the warehouse refuses because ddlgate reaches it with TLS; connect "
              "with TLS (sslmode=require), or turn channel binding off in the client");
    return DROP;
}

static enum verdict on_request(void *context, const struct frame *frame)
{
    /* These requests wait for the relay. A message of any other type may be part of a login. */
    static const char requests[] = {MSG_QUERY,   MSG_PARSE,         MSG_BIND,
                                    MSG_EXECUTE, MSG_DESCRIBE,      MSG_CLOSE,
                                    MSG_SYNC,    MSG_FUNCTION_CALL, MSG_TERMINATE};
    struct login *login = context;

    if (!login->challenged || memchr(requests, frame->type, sizeof(requests)))
        return HOLD;
    enum verdict verdict = admit_frame(login, frame);
    if (verdict != FORWARD)
        return verdict;
    if (login->scram_login)
        verdict = scram_login_on_request(login->scram_login, frame);
    else if (login->hid_binding && frame->type == MSG_PASSWORD)
        verdict = on_unbound_scram(login, frame);
    return count_frame(login, frame, verdict);
}

static bool shares_certificate(const struct conn *conn)
{
    X509 *theirs = SSL_get0_peer_certificate(conn->server->tls);

    return theirs && X509_cmp(theirs, SSL_get_certificate(conn->client->tls)) == 0;
}

static enum verdict on_mechanisms(struct login *login, struct reader mechanisms)
{
    struct conn *conn = login->conn;
    struct buffer unbound = {};
    size_t mark = message_begin(&unbound, MSG_AUTHENTICATION);
    bool binds = false;

    write_u32(&unbound, AUTH_SASL);
    for (const char *name; *(name = read_string(&mechanisms));) {
        if (strcmp(name, SCRAM_PLUS_MECHANISM) == 0)
            binds = true;
        else
            write_string(&unbound, name);
    }
    write_string(&unbound, "");
    message_end(&unbound, mark);

    /* libpq refuses to log in if channel binding is offered on a plaintext connection. */
    if (binds && !conn->client->tls) {
        login->hid_binding = true;
        pump_emit(&conn->replies, &unbound);
        return DROP;
    }
    buffer_free(&unbound);
    if (!binds || !conn->server->tls || shares_certificate(conn))
        return FORWARD;
    login->scram_login = scram_login_start(conn);
    return DROP;
}

static enum verdict on_accepted(struct login *login)
{
    struct conn *conn = login->conn;

    /* The warehouse trusts ddlgate's address, and cannot see that the client is elsewhere. */
    if (login->remote && !login->challenged && !settings.allow_trust) {
        conn_fail(conn, "28000",
                  "the warehouse asked for no password, and this client is not on loopback; make "
                  "the warehouse ask for one, or start ddlgate with --allow-trust");
        return DROP;
    }
    relay_start(conn, startup_read(buffer_slice(&login->packet)).application_name);
    end(login);
    return FORWARD;
}

static enum verdict on_authentication(struct login *login, struct slice body)
{
    struct reader reader = {.rest = body};
    uint32_t code = read_u32(&reader);

    if (reader.overrun) {
        conn_fail(login->conn, "08P01", "the warehouse sent a malformed login request");
        return DROP;
    }
    if (login->scram_login &&
        scram_login_on_challenge(login->scram_login, code, reader.rest) == DROP)
        return DROP;
    if (code == AUTH_OK)
        return on_accepted(login);
    login->challenged = true;
    return code == AUTH_SASL ? on_mechanisms(login, reader) : FORWARD;
}

static enum verdict on_refused(struct login *login, const struct frame *frame)
{
    struct conn *conn = login->conn;
    const char *sqlstate = message_field(frame->body, FIELD_SQLSTATE);

    /* pg_hba.conf may admit this user only without TLS, so try that too, as libpq does. */
    if (settings.sslmode == SSLMODE_PREFER && conn->server->tls && !login->challenged &&
        strcmp(sqlstate, "28000") == 0) {
        login->retry_in_plaintext = true;
        return DROP;
    }
    conn_on_login_refused(conn, sqlstate);
    conn_finish(conn);

    struct buffer out = {};
    write_message(&out, frame->type, frame->body);
    pump_emit(&conn->replies, &out);
    return DROP;
}

static enum verdict on_reply(void *context, const struct frame *frame)
{
    struct login *login = context;
    enum verdict verdict = login->conn->client ? admit_frame(login, frame) : HOLD;

    if (verdict != FORWARD)
        return verdict;
    count_frame(login, frame, verdict);
    if (frame->type == MSG_AUTHENTICATION)
        return on_authentication(login, frame->body);
    if (frame->type == MSG_NEGOTIATE_VERSION) {
        verdict = login->negotiated ? DROP : FORWARD;
        login->negotiated = true;
    }
    return frame->type == MSG_ERROR ? on_refused(login, frame) : verdict;
}

/* A client that has sent requests and then shut only its sending side still wants the replies. */
static bool client_gave_up(const struct conn *conn)
{
    struct slice held = pump_backlog(&conn->requests);

    return !conn->client || conn->client->broken || (held.length && *held.data == MSG_TERMINATE) ||
           (conn->client->ended && (!held.length || conn->requests.starved));
}

/* The client reports only its own timeout, so the log has to name the warehouse as the cause. */
static void on_client_gave_up(struct login *login)
{
    struct conn *conn = login->conn;
    uint64_t waited_ms = now() - login->started_at;

    if (login->dial && waited_ms >= SLOW_DIAL_MS) {
        conn_drop_client(conn);
        conn_complain(conn, "08001",
                      "the client left after %u s, in which the warehouse at %s had not answered",
                      (unsigned)(waited_ms / 1000), settings.upstream.text);
    }
    conn_finish(conn);
}

static void advance(void *state)
{
    struct login *login = state;
    struct conn *conn = login->conn;

    if (client_gave_up(conn)) {
        on_client_gave_up(login);
    } else if (conn->requests.lost || conn->replies.lost) {
        conn_fail(conn, "08P01", "the %s sent a message of impossible length",
                  conn->requests.lost ? "client" : "warehouse");
    } else if (login->retry_in_plaintext) {
        login->retry_in_plaintext = false;
        conn_attach_server(conn, NULL);
        login->dial = dial_start(NULL, true, on_dialled, login);
    } else if (conn->server && conn->server->ended && conn->replies.starved) {
        conn_fail(conn, "08006", "the warehouse at %s closed the connection during login%s%s",
                  settings.upstream.text, conn->server->error ? ": " : "",
                  conn->server->error ? conn->server->error : "");
    }
}

void login_start(struct conn *conn, const struct startup *startup, bool remote)
{
    static const struct phase phase = {on_request, on_reply, advance, end};
    struct login *login = xalloc(sizeof(*login));

    login->conn = conn;
    login->remote = remote;
    login->started_at = now();
    conn_set_login_deadline(conn, LOGIN_DEADLINE_S);
    buffer_add(&login->packet, startup->packet.data, startup->packet.length);
    login->dial = dial_start(NULL, false, on_dialled, login);
    conn_enter(conn, &phase, login);
}
