/*
 * Carries out the plans for one Query, one Execute or one debt. A job starts when the relay is
 * quiet and has the server to itself until it ends, so it always knows the transaction's state.
 */
#pragma once

#include "proxy/relay/state.h"
#include "proxy/relay/steps.h"
#include "proxy/relay/turn.h"

struct job {
    struct relay *relay;
    enum job_origin {
        JOB_FOR_QUERY,
        JOB_FOR_EXECUTE,
        JOB_FOR_DEBT,
    } origin;
    enum {
        JOB_NEW,
        JOB_AWAITING_PROBE,
        JOB_AWAITING_TURN,
        JOB_AWAITING_REPLIES,
        JOB_AWAITING_RETRY,
    } state;
    struct script *script;
    struct buffer execute; /* the body of the client's Execute, while its portal lives */
    struct owed *owed;
    struct situation situation;
    struct steps steps;

    struct turn *turn;
    bool may_sync; /* a Sync of ours would cost the client nothing but this portal */
    bool cancelled;
    unsigned retries;
    uint64_t retry_at;
    uint64_t keepalive_at;

    /* What the replies have said. */
    enum {
        OUTCOME_SUCCESS,
        OUTCOME_RETRY,
        OUTCOME_FAILURE,
    } outcome;
    char sqlstate[6];
    char *for_client;    /* the cause of a failure that it has not been told of */
    const char *for_log; /* the same in our own words */
};

/* About how much memory a job for this script takes. */
size_t job_size(const struct script *script);

/* The relay must be quiet. execute is the body of the message, for JOB_FOR_EXECUTE. */
void job_start(struct relay *relay, enum job_origin origin, struct script *script,
               struct slice execute);
void job_start_debt(struct relay *relay, struct owed *owed);

/* Does what can be done now. When the job is over, relay->job is NULL. */
void job_advance(struct job *job);

/* Returns whether that was all it took, the statement not being with the server. */
bool job_cancel(struct job *job);

/* If the client is waiting on a debt that it was promised, says that this failed. Returns whether.
 */
bool job_tell_of_broken_promise(const struct job *job, const char *severity, const char *sqlstate,
                                const char *cause);

/* Whether it may be left to the server, as any statement is when its client goes. */
bool job_is_dispensable(const struct job *job);

/* The connection has ended. */
void job_abandon(struct job *job);

/* The rest is shared by the job's own files. */

/* Only a statement that is alone can wait or be retried, so the first plan speaks for the job. */
static inline const struct plan *job_plan(const struct job *job)
{
    return &job->steps.items[0].plan;
}

void job_send(struct job *job);

/* Has the connection woken by then. Returns false, with the failure set, if the job must give up.
 */
MUST_CHECK bool job_wait_until(struct job *job, uint64_t time);
void job_close_batch(struct job *job);

/* Decides on a reply to what the job sent. */
enum verdict job_on_reply(struct job *job, const struct frame *frame);

/* for_client is NULL if the client has the server's own error. */
void job_set_failure(struct job *job, const char *sqlstate, const char *for_client,
                     const char *for_log);
