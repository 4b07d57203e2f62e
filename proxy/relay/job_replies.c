/* Sorts the replies to a job into those that the client would have had directly, and the rest. */
#include "proxy/relay/job.h"
#include "rules/owed.h"

#include <stdlib.h>

/* A running VACUUM is read even if its client is not reading. Past this, its notices are dropped.
 */
#define UNREAD_NOTICE_LIMIT MIB

static bool is_ours(enum role role)
{
    return role == ROLE_FIRST || role == ROLE_STAND_IN;
}

/* Forwards an error or a notice with nothing left in it that points into our SQL. */
static enum verdict forward_mended(struct job *job, const struct frame *frame, bool from_ours)
{
    struct reader reader = {.rest = frame->body};
    struct buffer out = {0};

    if (!frame_is_whole(frame))
        return FORWARD;
    size_t mark = message_begin(&out, frame->type);
    for (char code; (code = read_byte(&reader));) {
        const char *text = read_string(&reader);
        char position[24];

        if (code == FIELD_POSITION && job->origin == JOB_FOR_QUERY) {
            snprintf(position, sizeof(position), "%zu",
                     steps_client_position(&job->steps, strtoul(text, NULL, 10)));
            text = position;
        }
        if (!from_ours || !(code == FIELD_CONTEXT || code == FIELD_INTERNAL_POSITION ||
                            code == FIELD_INTERNAL_QUERY))
            write_field(&out, code, text);
    }
    write_string(&out, "");
    message_end(&out, mark);
    pump_emit(&job->relay->conn->replies, &out);
    return DROP;
}

static bool should_retry(const struct job *job, const char *sqlstate, const char *message)
{
    const struct retry *retry = job_plan(job)->retry;

    return retry && job->state == JOB_AWAITING_REPLIES && job->may_sync && !job->steps.current &&
           (!retry->attempts || job->retries < retry->attempts) && retry->wanted(sqlstate, message);
}

static enum verdict on_error(struct job *job, const struct frame *frame, enum role role)
{
    const char *sqlstate = message_field(frame->body, FIELD_SQLSTATE);
    const char *message = message_field(frame->body, FIELD_MESSAGE);

    if (should_retry(job, sqlstate, message)) {
        job->outcome = OUTCOME_RETRY;
        return DROP;
    }
    job_set_failure(job, *sqlstate ? sqlstate : "XX000", job->owed ? message : NULL,
                    "the warehouse answered with an error");
    return job->owed ? DROP : forward_mended(job, frame, is_ours(role));
}

static void on_debt_notice(struct job *job, struct slice notice)
{
    const char *message = message_field(notice, FIELD_MESSAGE);

    if (!reports_take(&job->relay->reports, notice) &&
        strcmp(message_severity(notice), "WARNING") == 0 &&
        owed_was_skipped(message, message_field(notice, FIELD_ROUTINE)))
        job_set_failure(job, "55000", message, "the warehouse skipped the table with a warning");
}

static enum verdict on_notice(struct job *job, const struct frame *frame, enum role role)
{
    const struct stream *client = job->relay->conn->client;

    if (job->owed) {
        on_debt_notice(job, frame->body);
        return DROP;
    }
    /* The server lexes a whole Query first. Those notices have no context, and are the client's. */
    if (is_ours(role) &&
        (reports_take(&job->relay->reports, frame->body) || job->origin != JOB_FOR_QUERY ||
         *message_field(frame->body, FIELD_CONTEXT)))
        return DROP;
    if (job->turn && client && client->tcp.write_queue_size > UNREAD_NOTICE_LIMIT)
        return DROP;
    return forward_mended(job, frame, false);
}

static void forget_statements(struct relay *relay, const struct statement *deallocate)
{
    if (deallocate->name_count)
        names_forget(&relay->statements, deallocate->names[0]);
    else
        names_forget_all(&relay->statements);
}

static void on_step_done(struct job *job, struct step *step)
{
    struct relay *relay = job->relay;
    struct plan *plan = &step->plan;

    reports_on_success(&relay->reports, relay->conn, step->statement->redacted);
    if (plan->lacks_plpgsql) {
        conn_emit(relay->conn, EVENT_REWRITE_SKIPPED,
                  json_pack("{s:o*,s:s}", "sql", log_sql(step->statement->redacted), "reason",
                            "the role may not use the language plpgsql"));
    }
    if (plan->debt.sql)
        ledger_add(&relay->ledger, &plan->debt, &job->script->dialect);
    if (!plan->answer && job->outcome == OUTCOME_SUCCESS)
        ledger_note_run(&relay->ledger, job->script);
    if (step->statement->kind == STATEMENT_DEALLOCATE)
        forget_statements(relay, step->statement);
}

static enum verdict on_complete(struct job *job, enum role role)
{
    struct step *step = steps_on_complete(&job->steps);

    if (step)
        on_step_done(job, step);
    else if (job->owed)
        reports_on_success(&job->relay->reports, job->relay->conn, NULL);

    if (step && step->plan.answer) {
        struct buffer out = {0};

        write_message(&out, MSG_COMMAND_COMPLETE,
                      (struct slice){step->plan.answer, strlen(step->plan.answer) + 1});
        pump_emit(&job->relay->conn->replies, &out);
    }
    return is_ours(role) || job->owed ? DROP : FORWARD;
}

static enum verdict on_probe_reply(struct job *job, const struct frame *frame)
{
    if (frame->type == MSG_ERROR)
        return on_error(job, frame, ROLE_FIRST);
    if (frame->type == MSG_DATA_ROW)
        job->relay->plpgsql = PLPGSQL_USABLE;
    else if (frame->type == MSG_COMMAND_COMPLETE && job->relay->plpgsql == PLPGSQL_UNKNOWN)
        job->relay->plpgsql = PLPGSQL_UNUSABLE;
    return DROP;
}

enum verdict job_on_reply(struct job *job, const struct frame *frame)
{
    enum role role = steps_role(&job->steps);

    if (job->state == JOB_AWAITING_PROBE)
        return on_probe_reply(job, frame);
    switch (frame->type) {
    case MSG_PARSE_COMPLETE:
    case MSG_BIND_COMPLETE:
    case MSG_CLOSE_COMPLETE:
    case MSG_READY: /* the relay sends its own, once nothing more is due */
        return DROP;
    case MSG_ERROR:
        return on_error(job, frame, role);
    case MSG_NOTICE:
        return on_notice(job, frame, role);
    case MSG_COMMAND_COMPLETE:
        return on_complete(job, role);
    default:
        return is_ours(role) || job->owed ? DROP : FORWARD;
    }
}
