#include "proxy/relay/job_model.h"

#include "proxy/lock/builds.h"
#include "proxy/net/clock.h"
#include "proxy/relay/job_send.h"
#include "proxy/relay/kept_locks.h"

#include <stdlib.h>
#include <sys/param.h>

static bool is_for_model(const struct lock_request *request)
{
    return request->label && request->class == LOCK_MODEL;
}

/* The commit keeps no more than a staging table. The keepalive's own snapshot goes too. */
static void restart_transaction(struct job *job)
{
    job_send_aside(job, "COMMIT");
    job_send_aside(job, "BEGIN");
    job->lost_portal = true;
}

/* A replica that works by itself goes on, since otherwise no such model could be built. */
static void refuse_if_built(struct job *job, const struct lock_request *request, enum built built,
                            const char *since)
{
    if (built < BUILT_MAYBE)
        return;
    char *cause = xformat("another job %s built %s since %s; run the model again",
                          built == BUILT_YES ? "has" : "may have", request->label, since);

    job_set_failure(job, "40001", cause, NULL);
    free(cause);
}

/*
 * Every transaction on Redshift keeps its first snapshot. Returns true if the next statement will
 * see the last holder's work.
 */
static bool renew_snapshot(struct job *job, const struct lock *lock)
{
    struct relay *relay = job->relay;
    bool has_parameters =
        job->origin == JOB_FOR_EXECUTE && job->request.statements->clauses & CLAUSE_PARAMETER;

    if (!transaction_in_block(&relay->transaction))
        return true;
    enum built built = builds_since(lock, relay->conn->id, relay->begun_at);
    if (built == BUILT_NO)
        return true;
    if (job->found_no_work && !has_parameters) {
        restart_transaction(job);
        return true;
    }
    relay->built_since_snapshot = MAX(relay->built_since_snapshot, built);
    return false;
}

static void check_staging(struct job *job, const struct planned *planned, const struct lock *lock)
{
    const struct lock_request *request = &planned->plan.lock;
    enum built built = builds_since(lock, job->relay->conn->id, planned->memory.model.staged_at);

    if (request->staged == STAGED_FOR_GOOD)
        refuse_if_built(job, request, built, "this one staged its rows");
    else if (built != BUILT_NO)
        job_set_stale_staging(job);
}

static bool has_lock(struct job *job, const struct planned *planned)
{
    const struct lock_request *request = &planned->plan.lock;
    uint64_t key = request->keys.items[0].key;

    if (kept_locks_has(job->relay, key))
        return true;
    if (!job->lock)
        job->lock = lock_wait_begin(job->relay->conn, request, planned->statement, job->node);
    if (!lock_wait_is_held(job->lock))
        return false;

    struct lock_wait *wait = job->lock;

    job->lock = NULL;
    lock_wait_on_kept(wait);
    kept_locks_adopt(job->relay, key, wait);
    if (renew_snapshot(job, &wait->lock) && request->staged != STAGED_NOTHING)
        check_staging(job, planned, &wait->lock);
    return job->outcome == OUTCOME_SUCCESS;
}

bool job_has_model_locks(struct job *job)
{
    for (size_t i = 0; i < job->steps.plan_count; i++) {
        const struct planned *planned = &job->steps.plans[i];
        const struct lock_request *request = &planned->plan.lock;

        if (!is_for_model(request) || request->in_warehouse)
            continue;
        if (!has_lock(job, planned))
            return false;
        if (request->needs_fresh_snapshot)
            refuse_if_built(job, request, job->relay->built_since_snapshot,
                            "this transaction took its snapshot");
        if (job->outcome != OUTCOME_SUCCESS)
            return false;
    }
    return true;
}

void job_expect_model_locks(struct job *job)
{
    for (size_t i = 0; i < job->steps.plan_count; i++) {
        const struct lock_request *request = &job->steps.plans[i].plan.lock;

        if (is_for_model(request) && request->in_warehouse)
            kept_locks_expect(job->relay, request);
    }
}

void job_list_model_lock(struct job *job)
{
    const struct model_locks *planned = &job->steps.plans[0].memory.model;
    uint64_t key = job_plan(job)->lock.keys.items[0].key;
    struct model_lock lock = *model_locks_find(planned, key);

    lock.is_guess = true;
    if (!model_locks_add(&job->relay->memory.model, lock))
        job->relay->memory.model = *planned;
}

void job_poll_model(struct job *job)
{
    job->still_blocked = false;
    job_make_plans(job);
    job_poll_model_lock(job);
    job_enter(job, JOB_AWAITING_POLL);
}

bool job_pause_after_poll(struct job *job)
{
    static const struct retry pauses = {.first_delay_ms = 50, .longest_delay_ms = 1000};

    if (job->outcome == OUTCOME_BUSY && job->relay->presence == CLIENT_ANNOUNCED)
        job_set_failure(job, "08003", NULL, NULL);
    if (job->outcome == OUTCOME_FAILURE || !job->still_blocked)
        return false;
    job->retry_at = now() + retry_delay_ms(&pauses, job->polls++ / 4, (uint32_t)uv_hrtime());
    job_enter(job, JOB_AWAITING_RETRY);
    return true;
}
