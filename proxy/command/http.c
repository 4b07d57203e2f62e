#include "proxy/command/http.h"

#include "proxy/config/settings.h"
#include "proxy/lock/lock.h"
#include "proxy/lock/lockdb.h"
#include "proxy/observe/status.h"
#include "proxy/wire/conn.h"

#include <microhttpd.h>
#include <uv.h>

#define CONNECTION_LIMIT 16
#define IDLE_TIMEOUT_S 10
#define PLAIN_TEXT "text/plain; charset=utf-8"

static struct MHD_Daemon *server;
static uv_poll_t watcher;
static uv_timer_t timer;
static bool stopping;

static unsigned get_health(struct buffer *body)
{
    buffer_add_text(body, "ok\n");
    return MHD_HTTP_OK;
}

static unsigned get_readiness(struct buffer *body)
{
    buffer_add_text(body, stopping ? "stopping\n" : "ok\n");
    return stopping ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK;
}

static unsigned get_metrics(struct buffer *body)
{
    metrics[METRIC_CONNECTIONS] = conns_count();
    metrics[METRIC_CONNECTIONS_TOTAL] = conns_accepted();
    metrics[METRIC_LOCK_DATABASE_CONFIGURED] = settings.lock_url != NULL;
    metrics[METRIC_LOCK_DATABASE_UP] = settings.lock_url && lockdb_is_up();
    locks_update_gauges();
    status_update_gauges();
    metrics_render(body);
    return MHD_HTTP_OK;
}

static unsigned get_status(struct buffer *body)
{
    const char *lock_state = lockdb_is_up() ? "up" : "down";
    json_t *status = json_pack("{s:s,s:b,s:I,s:I,s:s?}", "version", DDLGATE_VERSION, "stopping",
                               stopping, "connections", (json_int_t)conns_count(), "owed",
                               (json_int_t)metrics[METRIC_VACUUM_OWED], "lock_database",
                               settings.lock_url ? lock_state : NULL);

    json_object_update_new(status, locks_status());
    json_object_update_new(status, status_describe());
    char *text = must(json_dumps(status, JSON_INDENT(2)));
    buffer_printf(body, "%s\n", text);
    free(text);
    json_decref(status);
    return MHD_HTTP_OK;
}

static unsigned get_nothing(struct buffer *body)
{
    buffer_add_text(body, "try /metrics, /status, /healthz or /readyz\n");
    return MHD_HTTP_NOT_FOUND;
}

static const struct route {
    const char *path;
    const char *content_type;
    unsigned (*get)(struct buffer *body);
} ROUTES[] = {
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", get_metrics},
    {"/status", "application/json", get_status},
    {"/healthz", PLAIN_TEXT, get_health},
    {"/readyz", PLAIN_TEXT, get_readiness},
    {NULL, PLAIN_TEXT, get_nothing},
};

static enum MHD_Result on_request(void *unused, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **request_state)
{
    const struct route *route = ROUTES;
    struct buffer body = {};
    bool reads =
        strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;

    (void)unused, (void)version, (void)upload, (void)upload_size, (void)request_state;
    while (route->path && strcmp(route->path, path) != 0)
        route++;
    unsigned status = reads ? route->get(&body) : MHD_HTTP_METHOD_NOT_ALLOWED;
    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(body.length, body.data, MHD_RESPMEM_MUST_FREE));

    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, route->content_type);
    MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static void on_timer(uv_timer_t *handle)
{
    MHD_UNSIGNED_LONG_LONG timeout_ms;

    /* At its connection limit, it listens again only in the run after one has closed. */
    MHD_run(server);
    MHD_run(server);
    if (MHD_get_timeout(server, &timeout_ms) == MHD_YES)
        uv_timer_start(handle, on_timer, timeout_ms ? timeout_ms : 1, 0);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)poll, (void)status, (void)events;
    on_timer(&timer);
}

bool http_start(int listener)
{
    server =
        MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, NULL, MHD_OPTION_LISTEN_SOCKET,
                         listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTION_LIMIT,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
    if (!server)
        return false;
    uv_timer_init(uv_default_loop(), &timer);
    uv_poll_init(uv_default_loop(), &watcher,
                 MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd);
    uv_poll_start(&watcher, UV_READABLE, on_readable);
    return true;
}

void http_set_stopping(void)
{
    stopping = true;
}

void http_stop(void)
{
    if (!server)
        return;
    uv_close((uv_handle_t *)&watcher, NULL);
    uv_close((uv_handle_t *)&timer, NULL);
    MHD_stop_daemon(server);
    server = NULL;
}
