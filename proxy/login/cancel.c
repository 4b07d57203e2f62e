#include "proxy/login/cancel.h"

#include "proxy/net/dial.h"
#include "proxy/relay/relay.h"

#include <stdlib.h>

struct cancel {
    struct conn *conn;
    struct dial *dial;
    struct buffer packet;
};

static void on_dialled(void *owner, struct stream *server, const char *problem)
{
    struct cancel *cancel = owner;
    struct conn *conn = cancel->conn;

    cancel->dial = NULL;
    if (server) {
        conn_attach_server(conn, server);
        pump_emit(&conn->requests, &cancel->packet);
    } else {
        conn_emit(conn, EVENT_CANCEL_FAILED, json_pack("{s:o}", "reason", log_text(problem)));
        conn_finish(conn);
    }
    conn_advance(conn);
}

/* A client takes the close to mean that the cancel was delivered, so the server closes first. */
static void advance(void *state)
{
    struct conn *conn = ((struct cancel *)state)->conn;

    if (conn->server && conn->server->ended)
        conn_finish(conn);
}

static void end(void *state)
{
    struct cancel *cancel = state;

    dial_cancel(cancel->dial);
    buffer_free(&cancel->packet);
    free(cancel);
}

void cancel_start(struct conn *conn, const struct startup *request)
{
    static const struct phase phase = {NULL, NULL, advance, end};
    struct sockaddr_storage address;
    enum cancel_route route = relay_cancel(request->key, &address);

    if (route == CANCEL_DONE) {
        conn_finish(conn);
        return;
    }
    struct cancel *cancel = xalloc(sizeof(*cancel));
    cancel->conn = conn;
    buffer_add(&cancel->packet, request->packet.data, request->packet.length);
    cancel->dial =
        dial_start(route == CANCEL_TO_ADDRESS ? &address : NULL, false, on_dialled, cancel);
    conn_enter(conn, &phase, cancel);
}
