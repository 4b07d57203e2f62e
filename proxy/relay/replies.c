/* From the server to the client. */
#include "proxy/relay/job.h"

/* A longer error or notice is judged by its start, and passed on as it is. */
#define REPLY_LIMIT MIB

static bool is_read(char type)
{
    return type == MSG_COMMAND_COMPLETE || type == MSG_READY || type == MSG_ERROR ||
           type == MSG_NOTICE || type == MSG_PARAMETER_STATUS || type == MSG_BACKEND_KEY;
}

static bool is_fatal(const struct frame *frame)
{
    const char *severity = frame->type == MSG_ERROR ? message_severity(frame->body) : "";

    return strcmp(severity, "FATAL") == 0 || strcmp(severity, "PANIC") == 0;
}

static enum verdict on_fatal(struct relay *relay, const struct frame *frame)
{
    const char *sqlstate = message_field(frame->body, FIELD_SQLSTATE);

    relay->told_fatal = true;
    if (!relay->conn->logged_in)
        conn_emit(relay->conn, EVENT_LOGIN_REFUSED,
                  json_pack("{s:o}", "sqlstate", log_text(sqlstate)));
    if (!relay->job)
        return FORWARD;
    job_set_failure(relay->job, sqlstate, NULL, NULL);
    return job_tell_of_broken_promise(relay->job, "FATAL", sqlstate,
                                      message_field(frame->body, FIELD_MESSAGE))
               ? DROP
               : FORWARD;
}

static void note_tag(struct relay *relay, const char *tag)
{
    /* The role may have changed. */
    if (strcmp(tag, "SET") == 0 || strcmp(tag, "RESET") == 0 || strcmp(tag, "DISCARD ALL") == 0)
        relay->plpgsql = PLPGSQL_UNKNOWN;
    /* A portal's name may now be given to a cursor, which must not inherit its plan. */
    if (strncmp(tag, "CLOSE CURSOR", strlen("CLOSE CURSOR")) == 0)
        names_forget_all(&relay->portals);
}

static void note_connection(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};

    if (frame->type == MSG_PARAMETER_STATUS) {
        const char *name = read_string(&reader);

        parameters_set(&relay->parameters, name, read_string(&reader));
    } else if (frame->type == MSG_BACKEND_KEY) {
        relay_register(relay, frame->body);
    } else if (frame->type == MSG_READY) {
        relay->conn->logged_in = true;
    } else if (frame->type == MSG_COMMAND_COMPLETE) {
        note_tag(relay, read_string(&reader));
    }
}

static void note_transaction(struct relay *relay, const struct frame *frame)
{
    enum transaction_event event =
        transaction_on_reply(&relay->transaction, frame->type, frame->body);

    ledger_on_transaction(&relay->ledger, event);
    reports_on_transaction(&relay->reports, relay->conn, event);
    /* After a COMMIT tag, the client's portals are gone; any made since are yet to be confirmed. */
    if (event == TRANSACTION_COMMITTED || event == TRANSACTION_ROLLED_BACK)
        names_forget_all(&relay->portals);
}

static enum verdict for_client(struct relay *relay, const struct frame *frame)
{
    if (frame->type != MSG_READY || relay->ready_withheld ||
        !relay->ledger.due_at_transaction_end || relay->pending.count ||
        !ledger_next(&relay->ledger, false))
        return FORWARD;
    relay->ready_withheld = true;
    return DROP;
}

enum verdict relay_on_reply(void *context, const struct frame *frame)
{
    struct relay *relay = context;

    if ((frame->type == MSG_DATA_ROW || frame->type == MSG_COPY_DATA) &&
        pending_owner(&relay->pending) == OWNER_CLIENT)
        return FORWARD_BULK;
    if (is_read(frame->type) && !frame_is_whole(frame) && frame->body.length < REPLY_LIMIT)
        return COLLECT;
    if (is_fatal(frame))
        return on_fatal(relay, frame);

    enum owner owner = pending_on_reply(&relay->pending, frame->type);
    note_connection(relay, frame);
    note_transaction(relay, frame);
    if (owner == OWNER_CLIENT)
        return for_client(relay, frame);
    return owner == OWNER_JOB ? job_on_reply(relay->job, frame) : DROP;
}
