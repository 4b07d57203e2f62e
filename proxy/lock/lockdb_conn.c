#include "proxy/lock/lockdb_conn.h"

#include "proxy/lock/lockdb_connect.h"
#include "rules/engine/retry.h"

#include <stdlib.h>
#include <string.h>

static const struct retry RECONNECT = {.first_delay_ms = 200, .longest_delay_ms = 5000};
#define POOL_BUSY_DELAY_MS 10
/* Keepalives do not detect a frozen server, or a balancer with nothing behind it. */
#define ANSWER_TIMEOUT_MS 10000

static void on_timer(uv_timer_t *timer);

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void disconnect(struct lockdb_conn *conn)
{
    if (conn->poll)
        uv_close((uv_handle_t *)conn->poll, free_handle);
    PQfinish(conn->connection);
    conn->poll = NULL;
    conn->connection = NULL;
    conn->state = LOCKDB_AWAITING_CONNECTION;
}

static void set_problem(struct lockdb_conn *conn, char *problem)
{
    free(conn->problem);
    conn->problem = problem;
}

static void back_off(struct lockdb_conn *conn, char *problem)
{
    disconnect(conn);
    set_problem(conn, problem);
    uv_timer_start(&conn->timer, on_timer,
                   retry_delay_ms(&RECONNECT, conn->failures++, (uint32_t)uv_hrtime()), 0);
}

void lockdb_conn_restart(struct lockdb_conn *conn)
{
    disconnect(conn);
    uv_timer_start(&conn->timer, on_timer, 0, 0);
}

static void read_results(struct lockdb_conn *conn)
{
    while (conn->state == LOCKDB_AWAITING_RESULT && !PQisBusy(conn->connection)) {
        PGresult *result = PQgetResult(conn->connection);
        const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);

        if (!result)
            conn->state = LOCKDB_IDLE;
        else if (severity && strcmp(severity, "ERROR") == 0)
            back_off(conn, lockdb_error(conn->connection));
        else if (PQresultStatus(result) == PGRES_FATAL_ERROR)
            lockdb_conn_restart(conn);
        PQclear(result);
    }
}

static void on_poll(uv_poll_t *poll, int status, int events);

static void watch(struct lockdb_conn *conn)
{
    int unsent = PQflush(conn->connection);

    /* If the flush failed, the socket polls as ready, and on_poll() finds the failure. */
    if (PQsocket(conn->connection) >= 0)
        uv_poll_start(conn->poll, UV_READABLE | (unsent ? UV_WRITABLE : 0), on_poll);
    else
        lockdb_conn_restart(conn);
}

static void on_poll(uv_poll_t *poll, int status, int events)
{
    struct lockdb_conn *conn = poll->data;

    /* libpq closes a failed socket itself, which must not happen while libuv watches it. */
    uv_poll_stop(poll);
    if (events & UV_READABLE)
        uv_timer_stop(&conn->timer);
    if (status < 0 || !PQconsumeInput(conn->connection))
        lockdb_conn_restart(conn);
    read_results(conn);
    if (conn->connection)
        watch(conn);
    conn->on_change(conn);
}

static void on_notice(void *context, const PGresult *notice)
{
    struct lockdb_conn *conn = context;
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);

    if (message)
        conn->on_notice(conn, message);
}

static void adopt(struct lockdb_conn *conn, PGconn *connection, char *problem)
{
    if (!connection) {
        back_off(conn, problem);
        return;
    }
    uv_timer_stop(&conn->timer);
    set_problem(conn, NULL);
    conn->connection = connection;
    conn->state = LOCKDB_IDLE;
    conn->failures = 0;
    conn->poll = xalloc(sizeof(*conn->poll));
    conn->poll->data = conn;
    PQsetnonblocking(connection, true);
    PQsetNoticeReceiver(connection, on_notice, conn);
    uv_poll_init(uv_default_loop(), conn->poll, PQsocket(connection));
    watch(conn);
}

static void connect_in_pool(uv_work_t *work)
{
    struct lockdb_conn *conn = work->data;

    conn->fresh_problem = lockdb_connect(conn->setup_sql, &conn->fresh);
}

static void on_connected(uv_work_t *work, int status)
{
    struct lockdb_conn *conn = work->data;

    (void)status;
    conn->connector->busy = false;
    if (conn->state == LOCKDB_CLOSED) {
        PQfinish(conn->fresh);
        free(conn->fresh_problem);
        return;
    }
    adopt(conn, conn->fresh, conn->fresh_problem);
    conn->on_change(conn);
}

static void on_timer(uv_timer_t *timer)
{
    struct lockdb_conn *conn = timer->data;

    if (conn->connector->busy) {
        uv_timer_start(timer, on_timer, POOL_BUSY_DELAY_MS, 0);
        return;
    }
    conn->connector->busy = true;
    uv_queue_work(timer->loop, &conn->work, connect_in_pool, on_connected);
}

void lockdb_conn_init(struct lockdb_conn *conn, struct lockdb_connector *connector)
{
    conn->connector = connector;
    conn->timer.data = conn->work.data = conn;
    uv_timer_init(uv_default_loop(), &conn->timer);
}

void lockdb_conn_open(struct lockdb_conn *conn, PGconn *connection, char *problem)
{
    if (connection || problem)
        adopt(conn, connection, problem);
    else
        lockdb_conn_restart(conn);
}

static void on_silence(uv_timer_t *timer)
{
    struct lockdb_conn *conn = timer->data;

    back_off(conn, xformat("it did not answer within %d s", ANSWER_TIMEOUT_MS / 1000));
    conn->on_change(conn);
}

void lockdb_conn_send(struct lockdb_conn *conn, const char *sql)
{
    conn->state = LOCKDB_AWAITING_RESULT;
    uv_timer_start(&conn->timer, on_silence, ANSWER_TIMEOUT_MS, 0);
    uv_poll_stop(conn->poll);
    if (PQsendQuery(conn->connection, sql))
        watch(conn);
    else
        lockdb_conn_restart(conn);
}

void lockdb_conn_close(struct lockdb_conn *conn)
{
    disconnect(conn);
    set_problem(conn, NULL);
    uv_timer_stop(&conn->timer);
    conn->state = LOCKDB_CLOSED;
    conn->failures = 0;
}

void lockdb_conn_destroy(struct lockdb_conn *conn)
{
    lockdb_conn_close(conn);
    uv_close((uv_handle_t *)&conn->timer, NULL);
}
