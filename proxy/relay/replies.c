#include "proxy/relay/replies.h"

#include "proxy/relay/audit_check.h"
#include "proxy/relay/job.h"

/* A longer error or notice is judged by its start, and passed on as it is. */
#define REPLY_LIMIT MIB

/* How much a client that is not reading may be sent while the server is read regardless. */
#define UNREAD_NOTIFICATION_LIMIT (2 * MIB)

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
        conn_on_login_refused(relay->conn, sqlstate);
    bool told =
        relay->job && job_on_fatal(relay->job, sqlstate, message_field(frame->body, FIELD_MESSAGE));
    return told ? DROP : FORWARD;
}

static void doubt_role(struct relay *relay)
{
    if (relay->role_may_revert && !relay->parameters.imitation)
        relay->blocks = BLOCKS_UNPROVEN;
}

static void note_tag(struct relay *relay, const char *tag)
{
    bool sets =
        strcmp(tag, "SET") == 0 || strcmp(tag, "RESET") == 0 || strcmp(tag, "DISCARD ALL") == 0;

    relay->role_may_revert |= sets;
    if (sets || strcmp(tag, "ROLLBACK") == 0)
        doubt_role(relay);
    if (!transaction_in_block(&relay->transaction))
        relay->begun_at = uv_hrtime();
    /* A portal's name may now be given to a cursor, which must not inherit its plan. */
    if (strncmp(tag, "CLOSE CURSOR", strlen("CLOSE CURSOR")) == 0)
        prepared_forget_all(&relay->portals);
}

static void note_parameter(struct relay *relay, struct reader reader)
{
    const char *name = read_string(&reader);

    parameters_set(&relay->parameters, name, read_string(&reader));
    session_update_wanted(relay);
    /* Until a probe has shown otherwise. Such a server may have no savepoints to try a block in. */
    if (relay->parameters.imitation && !relay->conn->logged_in)
        relay->blocks = BLOCKS_REFUSED;
}

static void note_connection(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};

    if (frame->type == MSG_PARAMETER_STATUS)
        note_parameter(relay, reader);
    else if (frame->type == MSG_BACKEND_KEY)
        session_register(relay, frame->body);
    else if (frame->type == MSG_READY)
        relay->conn->logged_in = true;
    else if (frame->type == MSG_COMMAND_COMPLETE)
        note_tag(relay, read_string(&reader));
}

static void on_transaction_end(struct relay *relay, enum fate fate)
{
    bool tries_again = relay->job && job_will_try_again(relay->job);
    struct memory before = {};

    if (tries_again)
        memory_assign(&before, &relay->memory);
    if (fate == FATE_COMMITTED || fate == FATE_PREPARED)
        memory_on_commit(&relay->memory);
    else
        memory_on_rollback(&relay->memory);
    /* The new seed could not be made, perhaps not even prepared, so the old one stays. */
    if (fate == FATE_FAILED && !tries_again && relay->memory.statements[REMEMBERED_SEED_DROP])
        memory_forget_postponed(&relay->memory);
    doubt_role(relay);
    relay->role_may_revert = false;
    relay->harmless_work = 0;
    relay->built_since_snapshot = BUILT_NO;
    txn_store_on_end(&relay->store, fate);
    if (tries_again)
        memory_restore_model(&relay->memory, &before);
    else
        progress_on_fate(&relay->progress, relay->conn, fate);
    memory_free(&before);
    /* The client's portals are gone. Any that it has made since are yet to be confirmed. */
    prepared_forget_all(&relay->portals);
}

static enum verdict for_client(struct relay *relay, const struct frame *frame)
{
    if (frame->type != MSG_READY || relay->duty != DUTY_NONE || relay->pending.count ||
        relay->job || !session_due_before_ready(relay))
        return FORWARD;
    relay->duty = DUTY_SEND_READY;
    return DROP;
}

static bool must_hold(const struct relay *relay, const struct frame *frame)
{
    const struct stream *client = relay->conn->client;

    return frame->type == MSG_NOTIFICATION && client &&
           client->tcp.write_queue_size > UNREAD_NOTIFICATION_LIMIT && stream_is_congested(client);
}

enum verdict replies_on_frame(void *context, const struct frame *frame)
{
    struct relay *relay = context;

    if ((frame->type == MSG_DATA_ROW || frame->type == MSG_COPY_DATA) &&
        pending_owner(&relay->pending) == OWNER_CLIENT)
        return FORWARD_BULK;
    if (is_read(frame->type) && !frame_is_whole(frame) && frame->body.length < REPLY_LIMIT)
        return COLLECT;
    if (must_hold(relay, frame))
        return HOLD;
    if (is_fatal(frame))
        return on_fatal(relay, frame);

    enum owner owner = pending_on_reply(&relay->pending, frame->type);
    struct job *job = owner == OWNER_JOB ? relay->job : NULL;
    enum tag_hint hint = job ? job_tag_hint(job) : HINT_NONE;

    note_connection(relay, frame);
    /* The job goes first, since what it adds to the store may hang on this very tag. */
    enum verdict verdict = job ? job_on_reply(job, frame) : DROP;
    enum fate fate = transaction_on_reply(&relay->transaction, frame->type, frame->body, hint);

    if (fate != FATE_UNDECIDED)
        on_transaction_end(relay, fate);
    if (owner == OWNER_AUDIT)
        audit_check_on_reply(relay, frame);
    if (owner == OWNER_PROBE && frame->type == MSG_COMMAND_COMPLETE)
        relay->blocks = BLOCKS_RUN;
    return owner == OWNER_CLIENT ? for_client(relay, frame) : verdict;
}
