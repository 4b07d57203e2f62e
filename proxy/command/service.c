#include "proxy/command/service.h"

#include "proxy/audit/audit.h"
#include "proxy/command/http.h"
#include "proxy/config/options.h"
#include "proxy/config/settings.h"
#include "proxy/lock/lockdb.h"
#include "proxy/login/greeting.h"
#include "proxy/net/listener.h"
#include "proxy/net/stream.h"
#include "proxy/net/tls.h"
#include "proxy/observe/counters.h"
#include "proxy/observe/status.h"
#include "proxy/observe/writer.h"
#include "proxy/wire/conn.h"

#include <stdlib.h>
#include <uthash.h>

#define RENEWAL_CHECK_MS (UINT64_C(6) * 3600 * 1000)
#define PROGRESS_MS 5000
/* Above the ports that Linux gives to outgoing connections. */
#define EXEC_FIRST_PORT 61000
#define EXEC_PORT_COUNT 4000
#define EXEC_PORT_TRIES 32

static enum {
    SERVING,
    DRAINING,
    STOPPED,
} state;
static uv_timer_t ticker; /* checks the certificate, and once draining shows progress */
static uv_timer_t deadline;

/* problem is NULL, or ends the process. */
static void require(const char *problem)
{
    if (!problem)
        return;
    writer_stop();
    options_die("%s", problem);
}

static int listen_on(const char *option, const struct endpoint *endpoint, struct endpoint *bound)
{
    const char *problem;
    int fd = listener_bind(endpoint, bound, &problem);

    if (fd < 0)
        require(xformat("%s \"%s\": %s", option, endpoint->text, problem));
    return fd;
}

/*
 * dbt parses its whole project again when the port changes, so exec's follows from the warehouse's
 * address. Jobs that overlap take the next ports, and after those any free one.
 */
static int listen_for_exec(struct endpoint *bound)
{
    char *warehouse = xformat("%s %s", settings.upstream.host, settings.upstream.port);
    struct endpoint endpoint;
    unsigned hash;

    HASH_VALUE(warehouse, strlen(warehouse), hash);
    free(warehouse);
    for (unsigned i = 0; i < EXEC_PORT_TRIES; i++) {
        char port[sizeof(endpoint.port)];
        const char *problem;

        snprintf(port, sizeof(port), "%u", EXEC_FIRST_PORT + (hash + i) % EXEC_PORT_COUNT);
        endpoint = endpoint_of("127.0.0.1", port);
        int fd = endpoint_reaches(&settings.upstream, &endpoint)
                     ? -1
                     : listener_bind(&endpoint, bound, &problem);
        if (fd >= 0)
            return fd;
    }
    endpoint = endpoint_of("127.0.0.1", "0");
    return listen_on("exec's address", &endpoint, bound);
}

void service_reload_certificates(void)
{
    char *problem = tls_load();

    if (problem)
        event_emit(EVENT_RELOAD_FAILED, json_pack("{s:o}", "reason", log_text(problem)));
    else
        event_emit(EVENT_RELOADED, NULL);
    free(problem);
}

static void check_certificate(uv_timer_t *timer)
{
    (void)timer;
    if (tls_needs_renewal())
        service_reload_certificates();
}

struct endpoint service_start(signal_handler *on_signal)
{
    uv_loop_t *loop = uv_default_loop();
    struct endpoint address;
    struct endpoint http_address;

    signals_start(on_signal);
    writer_start();
    events_subscribe(log_on_event);
    events_subscribe(counters_on_event);
    events_subscribe(status_on_event);
    unsigned client_limit = greeting_set_limit();
    int fd = settings.command == COMMAND_EXEC ? listen_for_exec(&address)
                                              : listen_on("--listen", &settings.listen, &address);
    if (*settings.http.host && !http_start(listen_on("--http", &settings.http, &http_address)))
        require("--http: the server did not start");
    require(lockdb_start());
    require(tls_load());

    streams_start();
    audit_start(settings.command != COMMAND_EXEC);
    uv_timer_init(loop, &deadline);
    uv_timer_init(loop, &ticker);
    uv_timer_start(&ticker, check_certificate, RENEWAL_CHECK_MS, RENEWAL_CHECK_MS);
    listener_start(fd, greeting_start, greeting_refuse);

    if (*settings.http.host)
        event_emit(EVENT_HTTP_LISTENING, json_pack("{s:s}", "address", http_address.text));
    event_emit(EVENT_LISTENING, json_pack("{s:s,s:s,s:i,s:s}", "address", address.text, "upstream",
                                          settings.upstream.text, "client_limit", (int)client_limit,
                                          "version", DDLGATE_VERSION));
    return address;
}

static void log_open_work(enum event event)
{
    event_emit(event, json_pack("{s:I,s:I}", "connections", (json_int_t)conns_count(),
                                "vacuums_owed", (json_int_t)metrics[METRIC_VACUUM_OWED]));
}

void service_log_status(void)
{
    log_open_work(EVENT_STATUS);
}

static void show_progress(uv_timer_t *timer)
{
    (void)timer;
    log_open_work(EVENT_STOPPING);
}

/* From a timer, so that the connection which ended last has finished with the lock database. */
static void stop(uv_timer_t *timer)
{
    (void)timer;
    uv_close((uv_handle_t *)&ticker, NULL);
    uv_close((uv_handle_t *)&deadline, NULL);
    audit_stop();
    streams_stop();
    signals_stop();
    http_stop();
    lockdb_stop();
    event_emit(EVENT_STOPPED, NULL);
}

static void on_drained(void)
{
    state = STOPPED;
    uv_timer_start(&deadline, stop, 0, 0);
}

static void on_deadline(uv_timer_t *timer)
{
    (void)timer;
    service_abort();
}

void service_drain(uint64_t timeout_ms)
{
    if (state != SERVING)
        return;
    state = DRAINING;
    listener_stop();
    http_set_stopping();
    audit_hurry();
    conns_watch(on_drained);
    if (!conns_count()) {
        on_drained();
        return;
    }
    show_progress(NULL);
    uv_timer_start(&ticker, show_progress, PROGRESS_MS, PROGRESS_MS);
    if (timeout_ms)
        uv_timer_start(&deadline, on_deadline, timeout_ms, 0);
}

bool service_is_draining(void)
{
    return state != SERVING;
}

void service_abort(void)
{
    service_drain(0);
    if (state == STOPPED)
        return;
    log_open_work(EVENT_ABANDONED);
    conns_abort();
}

void service_run(void)
{
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    if (uv_loop_close(uv_default_loop()) != 0)
        abort(); /* a handle was left open */
    tls_unload();
    writer_stop();
}
