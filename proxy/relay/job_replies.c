/* Sorts the replies to a job into those that the client would have had directly, and the rest. */
#include "proxy/net/clock.h"
#include "proxy/relay/inject.h"
#include "proxy/relay/job.h"
#include "proxy/relay/job_state.h"
#include "proxy/relay/job_wait.h"
#include "proxy/relay/splice.h"

#include <stdlib.h>

/* A running VACUUM is read even if its client is not reading. Notices past this are dropped. */
#define UNREAD_NOTICE_LIMIT MIB

#define LOCK_NOT_AVAILABLE "55P03"

static bool has_flag(const struct step *step, enum action_flag flag)
{
    return step && step->action && step->action->flags & flag;
}

/* Replies after the last step come from the commit, and are the client's. */
static bool is_clients(const struct step *step)
{
    return !step || step->kind == STEP_CLIENT;
}

static void add_field(const struct job *job, struct buffer *out, char code, const char *text)
{
    const struct step *step = steps_current(&job->steps);
    const struct plan *plan = step ? &step->planned->plan : NULL;
    struct buffer value = {};

    if (code == FIELD_POSITION && job->origin == JOB_FOR_QUERY &&
        job->state == JOB_AWAITING_REPLIES)
        buffer_printf(&value, "%zu", splice_client_position(&job->steps, strtoul(text, NULL, 10)));
    else if (code == FIELD_SQLSTATE && strcmp(text, SQLSTATE_REFUSED) == 0)
        buffer_add_text(&value, "42501");
    else if (plan && plan->alias)
        buffer_add_replacing(&value, text, plan->alias, plan->name);
    else
        buffer_add_text(&value, text);
    write_field(out, code, value.data);
    buffer_free(&value);
}

/* Adds an error or a notice with nothing left in it that points into our SQL. */
static void add_remapped(const struct job *job, struct buffer *out, const struct frame *frame,
                         bool from_block)
{
    struct reader reader = {.rest = frame->body};
    size_t mark = message_begin(out, frame->type);

    for (char code; (code = read_byte(&reader));) {
        const char *text = read_string(&reader);

        if (!from_block || !(code == FIELD_CONTEXT || code == FIELD_INTERNAL_POSITION ||
                             code == FIELD_INTERNAL_QUERY))
            add_field(job, out, code, text);
    }
    write_string(out, "");
    message_end(out, mark);
}

static void send_held_notices(struct job *job)
{
    if (job->held_notices.length)
        pump_emit(&job->relay->conn->replies, &job->held_notices);
}

static enum verdict forward_remapped(struct job *job, const struct frame *frame, bool from_block)
{
    struct buffer out = {};

    if (!frame_is_whole(frame))
        return FORWARD;
    add_remapped(job, &out, frame, from_block);
    pump_emit(&job->relay->conn->replies, &out);
    return DROP;
}

static enum verdict fail(struct job *job, const struct frame *frame, bool from_block)
{
    job_set_failure(job, message_field(frame->body, FIELD_SQLSTATE),
                    job->deferred ? message_field(frame->body, FIELD_MESSAGE) : NULL,
                    "the warehouse answered with an error");
    if (job->deferred)
        return DROP;
    send_held_notices(job);
    return forward_remapped(job, frame, from_block);
}

/*
 * Whether the client's statement would have met the error too, or our SQL means it for the client.
 */
static bool concerns_client(const char *sqlstate)
{
    static const char *const sqlstates[] = {LOCK_NOT_AVAILABLE, "57014", "40P01", "40001",
                                            SQLSTATE_REFUSED};

    for (size_t i = 0; i < COUNT_OF(sqlstates); i++) {
        if (strcmp(sqlstate, sqlstates[i]) == 0)
            return true;
    }
    return false;
}

static const struct retry *find_retry(const struct job *job, const char *sqlstate,
                                      const char *message)
{
    const struct retry *const *retries = job_plan(job)->retries;

    for (size_t i = 0; job->may_sync && job->request.count && i < PLAN_RETRY_LIMIT && retries[i];
         i++) {
        if ((!retries[i]->attempts || job->retries < retries[i]->attempts) &&
            retries[i]->wanted(sqlstate, message))
            return retries[i];
    }
    return NULL;
}

static bool is_miss(const struct job *job, const char *sqlstate)
{
    return job->lock && strcmp(sqlstate, LOCK_NOT_AVAILABLE) == 0 &&
           plan_find(job_plan(job), WHEN_BLOCKED);
}

/* Returns true if the failed step can be undone, so that its statement is planned without it. */
static bool stand_back(struct job *job, const struct step *step, const char *sqlstate)
{
    struct relay *relay = job->relay;
    bool declined = strcmp(sqlstate, SQLSTATE_DECLINED) == 0;

    if (!step || !step->undoable || concerns_client(sqlstate))
        return false;
    if (has_flag(step, ACTION_BLOCK) && !declined && relay->blocks != BLOCKS_REFUSED)
        relay->blocks = BLOCKS_REFUSED;
    else if (has_flag(step, ACTION_SHORTCUT))
        job->request.stood_back |= SHORTCUTS;
    else if (has_flag(step, ACTION_TENTATIVE))
        job->request.stood_back |= (rule_set)1 << step->action->rule;
    else
        return false;
    job->request.recovers = step->planned->position == POSITION_IN_BLOCK;
    job->request.restarts = false;
    return true;
}

/* Returns true if the step found its snapshot too old, and the transaction can take another. */
static bool restart(struct job *job, const struct step *step, const char *sqlstate)
{
    if (!has_flag(step, ACTION_RESTARTS) || strcmp(sqlstate, "40001") != 0)
        return false;
    job->found_no_work = false;
    job_set_wait_state(job, NULL);
    job->request.recovers = job->request.restarts = step->planned->position == POSITION_IN_BLOCK;
    return true;
}

static bool asks_again(struct slice message)
{
    return strcmp(message_field(message, FIELD_SQLSTATE), SQLSTATE_STILL_BLOCKED) == 0;
}

static void on_model_busy(struct job *job, const struct frame *frame, const struct step *step)
{
    job->outcome = OUTCOME_BUSY;
    job_set_wait_state(job, message_field(frame->body, FIELD_MESSAGE));
    job->request.recovers = step->planned->position == POSITION_IN_BLOCK;
    job->request.restarts = job->request.recovers && has_flag(step, ACTION_RESTARTS);
}

static void on_stale_staging(struct job *job, const struct step *step)
{
    job_set_stale_staging(job);
    job->request.recovers = step->planned->position == POSITION_IN_BLOCK;
    job->request.restarts = false;
}

static enum verdict on_error(struct job *job, const struct frame *frame, const struct step *step)
{
    const char *sqlstate = message_field(frame->body, FIELD_SQLSTATE);

    rule_reports_end_wait(&job->reports);
    job->retry = find_retry(job, sqlstate, message_field(frame->body, FIELD_MESSAGE));
    if (job->retry) {
        job->outcome = OUTCOME_RETRY;
    } else if (step && is_miss(job, sqlstate)) {
        job->outcome = OUTCOME_MISS;
        job->wasted_ms = now() - job->lock->sent_at;
    } else if (has_flag(step, ACTION_POLLS) && asks_again(frame->body)) {
        on_model_busy(job, frame, step);
    } else if (has_flag(step, ACTION_POLLS) && strcmp(sqlstate, SQLSTATE_STALE_STAGING) == 0) {
        on_stale_staging(job, step);
    } else if (restart(job, step, sqlstate) || stand_back(job, step, sqlstate)) {
        job->outcome = OUTCOME_REPLAN;
    } else {
        job->failed_in_statement = is_clients(step);
        return fail(job, frame, has_flag(step, ACTION_BLOCK));
    }
    return DROP;
}

static void on_deferred_notice(struct job *job, struct slice notice)
{
    const struct deferred_kind *kind = job->deferred->kind;
    const char *message = message_field(notice, FIELD_MESSAGE);

    if (!rule_reports_take(&job->reports, notice, NULL) && kind->warning_is_failure &&
        strcmp(message_severity(notice), "WARNING") == 0 &&
        kind->warning_is_failure(message, message_field(notice, FIELD_ROUTINE)))
        job_set_failure(job, "55000", message, "the warehouse skipped the table with a warning");
}

/* The server lexes a whole Query first, so these come early, whatever statement they concern. */
static bool is_from_lexer(const struct job *job, struct slice notice)
{
    const char *sqlstate = message_field(notice, FIELD_SQLSTATE);

    return job->origin == JOB_FOR_QUERY && !*message_field(notice, FIELD_CONTEXT) &&
           (strcmp(sqlstate, "42622") == 0 || strcmp(sqlstate, "22P06") == 0);
}

/* Returns true if the notice is a report or a reminder from one of our blocks. */
static bool take_report(struct job *job, struct slice notice, const struct planned *planned,
                        const struct action *action)
{
    if (strcmp(message_field(notice, FIELD_SQLSTATE), SQLSTATE_REMINDER) == 0)
        inject_error(job->relay, "NOTICE", "00000", message_field(notice, FIELD_MESSAGE));
    else if (!rule_reports_take(&job->reports, notice, action->subject))
        return false;
    if (job->reports.waiting && planned->plan.lock.in_warehouse)
        job_drop_ended_client(job);
    return true;
}

static enum verdict on_notice(struct job *job, const struct frame *frame, const struct step *step)
{
    const struct stream *client = job->relay->conn->client;

    if (job->deferred) {
        on_deferred_notice(job, frame->body);
        return DROP;
    }
    if (is_clients(step) || is_from_lexer(job, frame->body)) {
        bool unread = job->lock && client && client->tcp.write_queue_size > UNREAD_NOTICE_LIMIT;

        return unread ? DROP : forward_remapped(job, frame, false);
    }
    if (has_flag(step, ACTION_INVENTORY) && rule_reports_take_inventory(&job->reports, frame->body))
        return DROP;
    if (has_flag(step, ACTION_BLOCK) && take_report(job, frame->body, step->planned, step->action))
        return DROP;
    if (has_flag(step, ACTION_SPEAKS) && job->held_notices.length < UNREAD_NOTICE_LIMIT)
        add_remapped(job, &job->held_notices, frame, has_flag(step, ACTION_BLOCK));
    return DROP;
}

static enum verdict on_complete(struct job *job, const struct frame *frame, const struct step *step)
{
    struct reader reader = {.rest = frame->body};

    if (!steps_on_complete(&job->steps))
        return job->deferred ? DROP : FORWARD;
    rule_reports_end_wait(&job->reports);
    if (has_flag(step, ACTION_BLOCK))
        job->relay->blocks = BLOCKS_RUN;
    if (step->kind == STEP_CLIENT || has_flag(step, ACTION_SPEAKS))
        snprintf(job->held_tag, sizeof(job->held_tag), "%s", read_string(&reader));
    /* If the statement is a COMMIT, its reports must be in the store before that is decided. */
    if (step->kind == STEP_CLIENT)
        rule_reports_confirm(&job->reports);
    if (!step->is_last)
        return DROP;

    const struct plan *plan = &step->planned->plan;
    job_confirm(job, step->planned);
    if (job->deferred || !step->planned->statement)
        return DROP;
    send_held_notices(job);
    if (step->kind == STEP_CLIENT)
        return FORWARD;
    inject_tag(job->relay, plan->tag ? plan->tag : job->held_tag);
    return DROP;
}

/* A null, or a value that has not arrived whole, is not passed on. */
static void take_value(const struct steps *steps, const struct frame *row, const struct step *step)
{
    struct reader reader = {.rest = row->body};

    read_u16(&reader); /* the number of columns */
    size_t length = read_u32(&reader);
    if (reader.overrun || length > reader.rest.length)
        return;
    /* The later statements' memories were copied before the value was known. */
    for (struct planned *at = step->planned; at < steps->plans + steps->plan_count; at++)
        step->action->on_value(&at->memory, (struct slice){reader.rest.data, length});
}

static enum verdict on_step_reply(struct job *job, const struct frame *frame)
{
    const struct step *step = steps_current(&job->steps);

    switch (frame->type) {
    case MSG_PARSE_COMPLETE:
    case MSG_BIND_COMPLETE:
    case MSG_CLOSE_COMPLETE:
    case MSG_READY: /* the relay sends its own, once nothing more is due */
        return DROP;
    case MSG_ERROR:
        return on_error(job, frame, step);
    case MSG_NOTICE:
        return on_notice(job, frame, step);
    case MSG_COMMAND_COMPLETE:
        /* No tag should follow an error. One that did would leave nothing to try again. */
        return job_will_try_again(job) ? DROP : on_complete(job, frame, step);
    default:
        if (frame->type == MSG_DATA_ROW && step && step->action && step->action->on_value)
            take_value(&job->steps, frame, step);
        return !job->deferred && (is_clients(step) || has_flag(step, ACTION_SPEAKS)) ? FORWARD
                                                                                     : DROP;
    }
}

/* An error from an action that runs in a batch of its own. */
static enum verdict on_aside_error(struct job *job, const struct frame *frame)
{
    const char *sqlstate = message_field(frame->body, FIELD_SQLSTATE);

    if (job->state == JOB_AWAITING_CLEAN_UP)
        job->clean_up_failed = true;
    else if (job->outcome != OUTCOME_SUCCESS)
        return DROP;
    else if (!concerns_client(sqlstate))
        job->relay->blocks = BLOCKS_REFUSED;
    else if (job->state == JOB_AWAITING_SET_UP && is_miss(job, sqlstate))
        job->outcome = OUTCOME_MISS;
    else if (job->lock && is_miss(job, sqlstate) && now() + 1 >= job->lock->deadline)
        job_set_wait_limit_reached(job);
    else
        return fail(job, frame, true);
    return DROP;
}

/* After an error that is not the client's, the statement is tried again and meets it itself. */
static enum verdict on_poll_reply(struct job *job, const struct frame *frame)
{
    const struct action *poll = plan_find(job_plan(job), WHEN_BLOCKED);

    if (frame->type == MSG_ERROR && job->outcome == OUTCOME_BUSY &&
        concerns_client(message_field(frame->body, FIELD_SQLSTATE)))
        return fail(job, frame, true);
    if (frame->type == MSG_NOTICE && asks_again(frame->body))
        job_set_wait_state(job, message_field(frame->body, FIELD_MESSAGE));
    else if (frame->type == MSG_NOTICE && poll)
        take_report(job, frame->body, job->steps.plans, poll);
    return DROP;
}

enum verdict job_on_reply(struct job *job, const struct frame *frame)
{
    if (job->state == JOB_AWAITING_REPLIES)
        return on_step_reply(job, frame);
    if (job->state == JOB_AWAITING_POLL)
        return on_poll_reply(job, frame);
    if (job->state == JOB_AWAITING_PROBE && frame->type == MSG_DATA_ROW)
        job->relay->blocks = BLOCKS_RUN;
    if (job->state == JOB_AWAITING_TABLE && frame->type == MSG_NOTICE)
        job->still_blocked |= asks_again(frame->body);
    if (frame->type != MSG_ERROR)
        return DROP;
    return job->state == JOB_AWAITING_PROBE ? fail(job, frame, false) : on_aside_error(job, frame);
}

enum tag_hint job_tag_hint(const struct job *job)
{
    const struct step *step =
        job->state == JOB_AWAITING_REPLIES ? steps_current(&job->steps) : NULL;

    if (job->state == JOB_AWAITING_POLL)
        return HINT_RECOVERY;
    if (!step || step->kind == STEP_ACTION || step->kind == STEP_FILLER)
        return HINT_NONE;
    if (step->kind != STEP_CLIENT)
        return step->kind == STEP_GUARD ? HINT_OUR_GUARD : HINT_RECOVERY;

    const struct statement *statement = step->planned->statement;
    if (statement_is(statement, KIND(COMMIT) | KIND(ROLLBACK)))
        return statement->clauses & CLAUSE_CHAIN ? HINT_CHAIN : HINT_END;
    return statement->kind == STATEMENT_ROLLBACK_TO ? HINT_RECOVERY : HINT_NONE;
}

bool job_on_fatal(struct job *job, const char *sqlstate, const char *cause)
{
    job_set_failure(job, sqlstate, NULL, NULL);
    return job_tell_deferred_failure(job, "FATAL", sqlstate, cause);
}
