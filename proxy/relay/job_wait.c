/* What goes on while a job waits for the mutex or for its next attempt. */
#include "proxy/config/settings.h"
#include "proxy/net/clock.h"
#include "proxy/relay/job.h"
#include "proxy/relay/speak.h"

#include <stdlib.h>
#include <sys/param.h>

/*
 * A bare Sync restarts PostgreSQL's idle_session_timeout, which may be any length. Redshift's is
 * at least 60 s, but nothing short of a query is documented to count.
 */
#define POSTGRES_KEEPALIVE_MS 1000
#define REDSHIFT_KEEPALIVE_MS 20000

/* An open batch is an open transaction, which may hold locks and keeps rows from being vacuumed. */
void job_close_batch(struct job *job)
{
    struct relay *relay = job->relay;

    if (job->may_sync && relay->transaction.in_batch && relay_is_quiet(relay)) {
        speak_bare(relay, MSG_SYNC, OWNER_NOBODY);
        buffer_free(&job->execute);
    }
}

static void keep_alive(struct job *job)
{
    struct relay *relay = job->relay;
    bool redshift = relay->parameters.dialect.redshift;
    struct buffer out = {0};

    if (now() < job->keepalive_at)
        return;
    if (job->keepalive_at && job->may_sync && relay_is_quiet(relay)) {
        speak_batch(relay, &out, redshift ? STAND_IN_SQL : NULL, OWNER_NOBODY);
        speak_send(relay, &out);
    }
    job->keepalive_at = now() + (redshift ? REDSHIFT_KEEPALIVE_MS : POSTGRES_KEEPALIVE_MS);
}

static uint64_t deadline(const struct job *job)
{
    return job->turn && settings.vacuum_wait_limit_ms
               ? job->turn->lock.requested_at + settings.vacuum_wait_limit_ms
               : UINT64_MAX;
}

/* Returns whether it did. */
static bool give_up_if_due(struct job *job)
{
    struct conn *conn = job->relay->conn;

    if (job->cancelled) {
        job_set_failure(job, "57014", "canceling statement due to user request",
                        "it was cancelled");
    } else if (!job->owed && (!conn->client || conn->client->ended)) {
        /* It may have shut only its sending side. */
        speak_to_client(job->relay, "FATAL", "08003",
                        "the client closed the connection while its statement waited");
        conn_drop_client(conn);
        job_set_failure(job, "08003", NULL, NULL);
    } else if (now() >= deadline(job)) {
        char *blocker = turn_describe_wait(job->turn);
        char *cause = xformat("gave up after %g s (--vacuum-wait-limit) of waiting for %s",
                              (double)settings.vacuum_wait_limit_ms / 1e3, blocker);

        job_set_failure(job, "55P03", cause, "it waited past --vacuum-wait-limit");
        free(cause);
        free(blocker);
    } else {
        return false;
    }
    return true;
}

static void remind(struct job *job)
{
    struct stream *client = job->relay->conn->client;
    char *notice = turn_wait(job->turn);

    if (notice && client && !stream_is_congested(client))
        speak_to_client(job->relay, "NOTICE", "00000", notice);
    free(notice);
}

bool job_wait_until(struct job *job, uint64_t time)
{
    if (!pump_is_between_messages(&job->relay->conn->replies))
        return true;
    job_close_batch(job);
    if (job->turn)
        remind(job);
    if (give_up_if_due(job))
        return false;
    keep_alive(job);
    time = MIN(MIN(time, job->keepalive_at), deadline(job));
    conn_wake_at(job->relay->conn, job->turn ? MIN(time, job->turn->remind_at) : time);
    return true;
}
