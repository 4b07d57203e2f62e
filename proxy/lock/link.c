#include "proxy/lock/link.h"

#include "proxy/lock/url.h"
#include "rules/plan.h"

#include <stdlib.h>

static const struct retry RECONNECT = {.first_delay_ms = 200, .longest_delay_ms = 5000};
#define POOL_BUSY_DELAY_MS 10
/* Keepalives cannot tell a frozen server, or a balancer with nothing behind it. */
#define ANSWER_TIMEOUT_MS 10000

/* libpq resolves names by blocking, so connecting takes a pool thread: one at a time. */
static bool connecting;

static void on_timer(uv_timer_t *timer);

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void disconnect(struct link *link)
{
    if (link->poll)
        uv_close((uv_handle_t *)link->poll, free_handle);
    PQfinish(link->connection);
    link->poll = NULL;
    link->connection = NULL;
    link->state = LINK_AWAITING_CONNECTION;
}

static void set_problem(struct link *link, char *problem)
{
    free(link->problem);
    link->problem = problem;
}

static void back_off(struct link *link, char *problem)
{
    disconnect(link);
    set_problem(link, problem);
    uv_timer_start(&link->timer, on_timer,
                   retry_delay_ms(&RECONNECT, link->failures++, (uint32_t)uv_hrtime()), 0);
}

void link_restart(struct link *link)
{
    disconnect(link);
    uv_timer_start(&link->timer, on_timer, 0, 0);
}

static void read_results(struct link *link)
{
    while (link->state == LINK_AWAITING_RESULT && !PQisBusy(link->connection)) {
        PGresult *result = PQgetResult(link->connection);
        const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);

        if (!result)
            link->state = LINK_IDLE;
        else if (severity && strcmp(severity, "ERROR") == 0)
            back_off(link, url_error(link->connection));
        else if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            link_restart(link);
        PQclear(result);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct link *link)
{
    int unsent = PQflush(link->connection);

    /* A failure shows as readiness, and is then dealt with from the loop. */
    if (PQsocket(link->connection) >= 0)
        uv_poll_start(link->poll, UV_READABLE | (unsent ? UV_WRITABLE : 0), on_poll);
    else
        link_restart(link);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct link *link = poll->data;

    /* libpq closes a failed socket itself, which must not happen while libuv watches it. */
    uv_poll_stop(poll);
    if (events & UV_READABLE)
        uv_timer_stop(&link->timer);
    if (status < 0 || !PQconsumeInput(link->connection))
        link_restart(link);
    read_results(link);
    if (link->connection)
        watch(link);
    link->on_change(link);
}

static void on_notice(void *context, const PGresult *notice)
{
    struct link *link = context;
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);

    if (message)
        link->on_notice(link, message);
}

static void adopt(struct link *link, PGconn *connection, char *problem)
{
    if (!connection) {
        back_off(link, problem);
        return;
    }
    set_problem(link, NULL);
    link->connection = connection;
    link->state = LINK_IDLE;
    link->failures = 0;
    link->poll = xalloc(sizeof(*link->poll));
    link->poll->data = link;
    PQsetnonblocking(connection, true);
    PQsetNoticeReceiver(connection, on_notice, link);
    uv_poll_init(uv_default_loop(), link->poll, PQsocket(connection));
    watch(link);
}

static void connect_in_pool(uv_work_t *work)
{
    struct link *link = work->data;

    link->fresh_problem = url_connect(&link->fresh);
}

static void on_connected(uv_work_t *work, int status)
{
    struct link *link = work->data;

    (void)status;
    connecting = false;
    if (link->stopped) {
        PQfinish(link->fresh);
        free(link->fresh_problem);
        return;
    }
    adopt(link, link->fresh, link->fresh_problem);
    link->on_change(link);
}

static void on_timer(uv_timer_t *timer)
{
    struct link *link = timer->data;

    if (connecting) {
        uv_timer_start(timer, on_timer, POOL_BUSY_DELAY_MS, 0);
        return;
    }
    connecting = true;
    uv_queue_work(timer->loop, &link->work, connect_in_pool, on_connected);
}

void link_start(struct link *link, PGconn *connection, char *problem)
{
    link->timer.data = link->work.data = link;
    uv_timer_init(uv_default_loop(), &link->timer);
    if (connection || problem)
        adopt(link, connection, problem);
    else
        link_restart(link);
}

static void on_silence(uv_timer_t *timer)
{
    struct link *link = timer->data;

    back_off(link, xformat("it did not answer within %d s", ANSWER_TIMEOUT_MS / 1000));
    link->on_change(link);
}

void link_send(struct link *link, const char *sql)
{
    link->state = LINK_AWAITING_RESULT;
    uv_timer_start(&link->timer, on_silence, ANSWER_TIMEOUT_MS, 0);
    uv_poll_stop(link->poll);
    if (PQsendQuery(link->connection, sql))
        watch(link);
    else
        link_restart(link);
}

void link_stop(struct link *link)
{
    link->stopped = true;
    disconnect(link);
    set_problem(link, NULL);
    uv_close((uv_handle_t *)&link->timer, NULL);
}
