#include "proxy/relay/job_send.h"

#include "proxy/relay/inject.h"
#include "proxy/relay/splice.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static void add_query(struct job *job, struct buffer *out)
{
    char *text = splice_text(&job->steps);

    inject_message(job->relay, out, MSG_QUERY, (struct slice){text, strlen(text) + 1}, OWNER_JOB);
    free(text);
}

static void add_own_statement(struct job *job, struct buffer *out, const struct planned *planned,
                              const char *sql)
{
    struct buffer text = {};

    splice_add_heading(&text, planned);
    buffer_add_text(&text, sql);
    inject_statement(job->relay, out, text.data, OWNER_JOB);
    buffer_free(&text);
}

static void close_clients_portal(struct job *job, struct buffer *out)
{
    struct buffer close = {};

    buffer_add_text(&close, "P");
    write_string(&close, job->execute.data);
    inject_message(job->relay, out, MSG_CLOSE, buffer_slice(&close), OWNER_JOB);
    buffer_free(&close);
}

/*
 * The client's portal is thus spent, and a second Execute cannot run its statement after all. The
 * client's row limit is left out, since it would suspend a SELECT of ours before it completes.
 */
static void add_in_clients_portal(struct job *job, struct buffer *out, const char *sql)
{
    struct buffer execute = {};

    close_clients_portal(job, out);
    write_string(&execute, job->execute.data);
    write_u32(&execute, 0);
    inject_into_portal(job->relay, out, sql, slice_of(""), buffer_slice(&execute), OWNER_JOB);
    buffer_free(&execute);
}

static void add_client_statement(struct job *job, struct buffer *out,
                                 const struct statement *statement)
{
    struct slice execute = buffer_slice(&job->execute);

    if (job->origin == JOB_FOR_EXECUTE && job->lost_portal) {
        inject_into_portal(job->relay, out, job->script->source.text, buffer_slice(&job->binding),
                           execute, OWNER_JOB);
    } else if (job->origin == JOB_FOR_EXECUTE) {
        inject_message(job->relay, out, MSG_EXECUTE, execute, OWNER_JOB);
    } else {
        char *text = statement_text(statement);

        inject_statement(job->relay, out, text, OWNER_JOB);
        free(text);
    }
}

/* An Execute's steps stay within the client's batch, so only the client's own Sync may end them. */
static void add_extended(struct job *job, struct buffer *out)
{
    const struct steps *steps = &job->steps;

    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        if (step->kind == STEP_CLIENT)
            add_client_statement(job, out, step->planned->statement);
        else if (step->is_last && job->origin == JOB_FOR_EXECUTE &&
                 !plan_sends_statement(&step->planned->plan))
            add_in_clients_portal(job, out, step->sql);
        else if (step->kind == STEP_ACTION)
            add_own_statement(job, out, step->planned, step->sql);
        else
            inject_statement(job->relay, out, step->sql, OWNER_JOB);
    }
    if (job->origin == JOB_FOR_EXECUTE ? job->has_sync : job->may_sync)
        inject_batch(job->relay, out, NULL, OWNER_JOB);
    job->lost_portal |= job->has_sync && !transaction_in_block(&job->relay->transaction);
}

void job_send_steps(struct job *job)
{
    struct buffer out = {};

    (job->origin == JOB_FOR_QUERY ? add_query : add_extended)(job, &out);
    inject_send(job->relay, &out);
    if (job->deferred)
        job->deferred->sent = true;
}

void job_send_actions(struct job *job, enum when when)
{
    const struct plan *plan = job_plan(job);
    struct buffer out = {};

    for (size_t i = 0; i < plan->count; i++) {
        if (plan->actions[i].when != when)
            continue;
        add_own_statement(job, &out, job->steps.plans, plan->actions[i].sql);
        inject_batch(job->relay, &out, NULL, OWNER_JOB);
    }
    inject_send(job->relay, &out);
}

void job_poll_model_lock(struct job *job)
{
    struct buffer out = {};

    /* A SELECT has its snapshot from its Bind. It is bound again when the wait is over. */
    if (job->origin == JOB_FOR_EXECUTE && !job->lost_portal) {
        close_clients_portal(job, &out);
        job->lost_portal = true;
    }
    if (job->request.restarts) {
        inject_statement(job->relay, &out, "ROLLBACK AND CHAIN", OWNER_JOB);
        inject_batch(job->relay, &out, "SAVEPOINT " GUARD, OWNER_JOB);
    } else if (job->request.recovers) {
        inject_batch(job->relay, &out, "ROLLBACK TO SAVEPOINT " GUARD, OWNER_JOB);
    }
    inject_send(job->relay, &out);
    job_send_actions(job, WHEN_BLOCKED);
}

void job_send_probe(struct job *job)
{
    struct buffer out = {};

    job->relay->blocks = BLOCKS_REFUSED;
    inject_statement(job->relay, &out, SQL_ASK_ABOUT_BLOCKS, OWNER_JOB);
    inject_send(job->relay, &out);
}

void job_send_aside(struct job *job, const char *sql)
{
    struct buffer out = {};

    inject_batch(job->relay, &out, sql, OWNER_NOBODY);
    inject_send(job->relay, &out);
}

void job_close_batch(struct job *job)
{
    struct relay *relay = job->relay;

    if (!relay->transaction.in_batch || !relay_is_quiet(relay) ||
        !(job->may_sync || relay->pending.skipping))
        return;
    inject_bare(relay, MSG_SYNC, OWNER_NOBODY);
    job->lost_portal |= !transaction_in_block(&relay->transaction);
}
