#include "proxy/relay/job_wait.h"

#include "proxy/net/clock.h"
#include "proxy/relay/inject.h"
#include "proxy/relay/job_send.h"

#include <stdlib.h>
#include <sys/param.h>

/*
 * A bare Sync restarts PostgreSQL's idle_session_timeout, which may be any length. Redshift's is
 * at least 60 s, but nothing short of a query is documented to count.
 */
#define POSTGRES_KEEPALIVE_MS 1000
#define REDSHIFT_KEEPALIVE_MS 20000

static void keep_alive(struct job *job)
{
    bool redshift = job->relay->parameters.dialect.redshift;

    if (now() < job->keepalive_at)
        return;
    if (job->keepalive_at && job->may_sync && relay_is_quiet(job->relay))
        job_send_aside(job, redshift ? "SELECT 1" : NULL);
    job->keepalive_at = now() + (redshift ? REDSHIFT_KEEPALIVE_MS : POSTGRES_KEEPALIVE_MS);
}

static uint64_t deadline(const struct job *job)
{
    return job->lock ? job->lock->deadline : UINT64_MAX;
}

bool job_drop_ended_client(struct job *job)
{
    struct conn *conn = job->relay->conn;

    if (conn->client && !conn->client->ended)
        return false;
    /* The client may have shut only its sending side. */
    inject_error(job->relay, "FATAL", "08003",
                 "the client closed the connection while its statement waited");
    conn_drop_client(conn);
    return true;
}

/* Returns true if the job has given up. */
static bool give_up_if_due(struct job *job)
{
    if (job->cancelled) {
        job_set_cancelled(job);
    } else if (!job->deferred && job_drop_ended_client(job)) {
        job_set_failure(job, "08003", NULL, NULL);
    } else if (now() >= deadline(job)) {
        job_set_wait_limit_reached(job);
    } else {
        return false;
    }
    return true;
}

static void remind(struct job *job)
{
    struct stream *client = job->relay->conn->client;
    char *notice = lock_wait_remind(job->lock);

    if (notice && client && !stream_is_congested(client))
        inject_error(job->relay, "NOTICE", "00000", notice);
    free(notice);
}

bool job_wait_until(struct job *job, uint64_t time)
{
    if (!pump_is_between_messages(&job->relay->conn->replies))
        return true;
    job_close_batch(job);
    if (job->lock)
        remind(job);
    if (give_up_if_due(job))
        return false;
    keep_alive(job);
    time = MIN(MIN(time, job->keepalive_at), deadline(job));
    conn_wake_at(job->relay->conn, job->lock ? MIN(time, job->lock->remind_at) : time);
    return true;
}

void job_wait_for_server(struct job *job)
{
    if (!pump_is_between_messages(&job->relay->conn->replies))
        return;
    remind(job);
    conn_wake_at(job->relay->conn, job->lock->remind_at);
}
