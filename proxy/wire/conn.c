#include "proxy/wire/conn.h"

#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/observe/metrics.h"
#include "proxy/wire/message.h"

#include <stdarg.h>
#include <stdlib.h>
#include <utlist.h>

/* For the start-up packet to arrive. It is the default of PostgreSQL's authentication_timeout. */
#define GREETING_DEADLINE_S 60

/*
 * PostgreSQL sends results 8 KB at a time, and waking for each piece is most of a relay's cost.
 * So once a transfer has shown itself to be bulk, the kernel gathers it for up to a millisecond.
 */
#define BULK_THRESHOLD (256 * KIB)
#define GATHER_MS 1

static struct conn *conns;
static size_t open_count;
static uint64_t last_id;
static void (*on_last_closed)(void);

static void stop_gathering(uv_timer_t *timer)
{
    struct conn *conn = timer->data;

    if (conn->client)
        stream_set_gathering(conn->client, false);
    if (conn->server)
        stream_set_gathering(conn->server, false);
}

static void update_gathering(struct conn *conn, struct stream *stream, const struct pump *pump)
{
    stream_set_gathering(stream, pump->bulk >= BULK_THRESHOLD);
    if (stream->gathering && !uv_is_active((uv_handle_t *)&conn->gather_timer))
        uv_timer_start(&conn->gather_timer, stop_gathering, GATHER_MS, 0);
}

static void on_next_iteration(uv_idle_t *idle)
{
    struct conn *conn = idle->data;

    uv_idle_stop(idle);
    conn->requests.yielding = conn->replies.yielding = false;
    conn_advance(conn);
}

static void on_data(void *owner, struct stream *stream, struct slice data)
{
    struct conn *conn = owner;
    bool from_client = stream == conn->client;
    struct pump *pump = from_client ? &conn->requests : &conn->replies;

    metrics[from_client ? METRIC_BYTES_FROM_CLIENTS : METRIC_BYTES_FROM_WAREHOUSE] += data.length;
    /* A handler may wake this connection, which must not advance under the running pump. */
    conn->advancing = true;
    pump_feed(pump, data);
    conn->advancing = false;

    /* It may also have closed the stream. */
    if (stream == (from_client ? conn->client : conn->server))
        update_gathering(conn, stream, pump);
    conn_advance(conn);
}

static void on_change(void *owner)
{
    conn_advance(owner);
}

static const struct stream_events EVENTS = {on_data, on_change};

static void on_timer(uv_timer_t *timer)
{
    struct conn *conn = timer->data;

    if (!conn->logged_in) {
        conn_fail(conn, "57P05", "login did not finish within %u s", conn->login_deadline_s);
        conn_drop_client(conn);
    }
    conn_advance(conn);
}

void conn_set_login_deadline(struct conn *conn, unsigned seconds)
{
    conn->login_deadline_s = seconds;
    uv_timer_start(&conn->timer, on_timer, seconds * UINT64_C(1000), 0);
}

struct conn *conn_open(int fd)
{
    struct conn *conn = xalloc(sizeof(*conn));

    conn->client = stream_new(&EVENTS, conn);
    stream_adopt(conn->client, fd);
    conn->id = ++last_id;
    conn->replies.to = conn->client;
    conn->requests.starved = conn->replies.starved = true;
    conn->references = 3; /* one for each handle */
    conn->timer.data = conn->gather_timer.data = conn->next_iteration.data = conn;
    uv_idle_init(uv_default_loop(), &conn->next_iteration);
    uv_timer_init(uv_default_loop(), &conn->timer);
    uv_timer_init(uv_default_loop(), &conn->gather_timer);
    conn_set_login_deadline(conn, GREETING_DEADLINE_S);
    DL_APPEND(conns, conn);
    open_count++;
    return conn;
}

void conn_enter(struct conn *conn, const struct phase *phase, void *state)
{
    conn->phase = phase;
    conn->state = conn->requests.context = conn->replies.context = state;
    conn->requests.handler = phase->on_request;
    conn->replies.handler = phase->on_reply;
    conn->again = true;
}

void conn_attach_server(struct conn *conn, struct stream *server)
{
    stream_close(conn->server);
    conn->server = conn->requests.to = server;
    if (server) {
        server->events = &EVENTS;
        server->owner = conn;
    }
}

void conn_on_login_refused(const struct conn *conn, const char *sqlstate)
{
    conn_emit(conn, EVENT_LOGIN_REFUSED, json_pack("{s:o}", "sqlstate", log_text(sqlstate)));
}

void conn_ref(struct conn *conn)
{
    conn->references++;
}

void conn_unref(struct conn *conn)
{
    if (--conn->references)
        return;
    pump_free(&conn->requests);
    pump_free(&conn->replies);
    free(conn->user);
    free(conn->database);
    free(conn->node);
    free(conn);
}

static void on_handle_closed(uv_handle_t *handle)
{
    conn_unref(handle->data);
}

static void wind_down(struct conn *conn)
{
    const struct phase *phase = conn->phase;

    conn->phase = NULL;
    conn_attach_server(conn, NULL);
    if (phase)
        phase->end(conn->state);
    if (conn->client && !stream_flush(conn->client)) {
        stream_set_reading(conn->client, false);
        return;
    }
    conn_drop_client(conn);
    conn->closed = true;
    uv_close((uv_handle_t *)&conn->timer, on_handle_closed);
    uv_close((uv_handle_t *)&conn->gather_timer, on_handle_closed);
    uv_close((uv_handle_t *)&conn->next_iteration, on_handle_closed);
    DL_DELETE(conns, conn);
    conn_emit(conn, EVENT_CONNECTION_CLOSED, NULL);
    if (--open_count == 0 && on_last_closed)
        on_last_closed();
}

static void update_reading(struct stream *stream, const struct pump *pump)
{
    if (stream)
        stream_set_reading(stream, pump_wants_input(pump));
}

void conn_advance(struct conn *conn)
{
    conn->again = true;
    if (conn->advancing || conn->closed)
        return;
    conn->advancing = true;
    while (conn->again && !conn->finished) {
        conn->again = false;
        bool moved = pump_resume(&conn->replies);
        if (!conn->finished)
            conn->phase->advance(conn->state);
        if (pump_resume(&conn->requests) || moved)
            conn->again = true;
    }
    if (conn->finished) {
        wind_down(conn);
    } else {
        update_reading(conn->client, &conn->requests);
        update_reading(conn->server, &conn->replies);
        if (conn->requests.yielding || conn->replies.yielding)
            uv_idle_start(&conn->next_iteration, on_next_iteration);
    }
    conn->advancing = false;
}

void conn_wake_at(struct conn *conn, uint64_t time)
{
    uv_timer_start(&conn->timer, on_timer, time > now() ? time - now() : 0, 0);
}

void conn_drop_client(struct conn *conn)
{
    stream_close(conn->client);
    conn->client = conn->replies.to = NULL;
    pump_halt(&conn->requests);
    conn->again = true;
}

void conn_finish(struct conn *conn)
{
    conn->finished = true;
    pump_halt(&conn->requests);
    pump_halt(&conn->replies);
}

static void send_fatal(struct conn *conn, const char *sqlstate, const char *cause)
{
    struct buffer error = {};

    if (!conn->client || conn->client->handshaking || !pump_is_between_messages(&conn->replies))
        return;
    write_error(&error, "FATAL", sqlstate, cause, false);
    pump_emit(&conn->replies, &error);
}

void conn_complain(struct conn *conn, const char *sqlstate, const char *format, ...)
{
    va_list arguments;
    char cause[1024];

    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    conn_emit(conn, EVENT_CONNECTION_FAILED,
              json_pack("{s:s,s:o}", "sqlstate", sqlstate, "reason", log_text(cause)));
    send_fatal(conn, sqlstate, cause);
}

json_t *conn_describe(const struct conn *conn, const char *node)
{
    return json_pack("{s:o*,s:I,s:o*,s:o*,s:o*}", "node", log_text(node), "conn",
                     (json_int_t)conn->id, "pid", conn->pid ? json_integer(conn->pid) : NULL,
                     "user", log_text(conn->user), "database", log_text(conn->database));
}

void conn_emit(const struct conn *conn, enum event event, json_t *fields)
{
    json_t *all = conn_describe(conn, conn->node);

    json_object_update_new(all, fields);
    event_emit(event, all);
}

size_t conns_count(void)
{
    return open_count;
}

uint64_t conns_accepted(void)
{
    return last_id;
}

void conns_watch(void (*on_none)(void))
{
    on_last_closed = on_none;
}

/* Ending one connection can end others, which leave the list at once but are freed later. */
static void advance_all(void)
{
    struct conn *conn;
    size_t count = 0;
    struct conn **all = xalloc((open_count + 1) * sizeof(struct conn *));

    DL_FOREACH (conns, conn)
        all[count++] = conn;
    for (size_t i = 0; i < count; i++)
        conn_advance(all[i]);
    free(all);
}

void conns_drop_clients(void)
{
    struct conn *conn;

    DL_FOREACH (conns, conn)
        conn_drop_client(conn);
    advance_all();
}

void conns_abort(void)
{
    struct conn *conn;

    /* All are marked first, or each would hand the mutex to the next as it went. */
    DL_FOREACH (conns, conn) {
        if (!conn->finished)
            send_fatal(conn, "57P01", "the proxy is stopping");
        conn_finish(conn);
    }
    conns_drop_clients();
}
