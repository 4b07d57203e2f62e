#include "proxy/relay/job_model.h"

#include "proxy/net/clock.h"
#include "proxy/relay/job_send.h"
#include "proxy/relay/kept_locks.h"

#include <stdlib.h>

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

static void refuse_old_snapshot(struct job *job, const struct lock_request *request)
{
    char *cause = xformat("another job has built %s since this transaction took its snapshot; run "
                          "the model again",
                          request->label);

    job_set_failure(job, "40001", cause, NULL);
    free(cause);
}

/* Every transaction on Redshift keeps its first snapshot. */
static void check_snapshot(struct job *job, const struct lock_request *request, bool waited)
{
    const struct relay *relay = job->relay;
    bool has_parameters =
        job->origin == JOB_FOR_EXECUTE && job->request.statements->clauses & CLAUSE_PARAMETER;

    if (!transaction_in_block(&relay->transaction) ||
        !(waited || kept_locks_released_since(relay, request->keys.items[0].key, relay->begun_at)))
        return;
    if (job->found_no_work && !has_parameters)
        restart_transaction(job);
    else
        job->relay->snapshot_is_old = true;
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

    bool waited = job->lock->lock.waited;
    lock_wait_on_kept(job->lock);
    kept_locks_adopt(job->relay, key, job->lock);
    job->lock = NULL;
    check_snapshot(job, request, waited);
    if (request->follows_staging &&
        (waited || kept_locks_released_since(job->relay, key, planned->memory.model.staged_at_ms)))
        job_set_stale_staging(job);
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
        if (request->needs_fresh_snapshot && job->relay->snapshot_is_old) {
            refuse_old_snapshot(job, request);
            return false;
        }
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
