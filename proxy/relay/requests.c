/* From the client to the server. */
#include "proxy/config/settings.h"
#include "proxy/observe/metrics.h"
#include "proxy/relay/job.h"
#include "proxy/relay/speak.h"

#include <stdlib.h>

/* For the whole process: messages being collected, remembered statements, and debts. */
#define INSPECTION_MEMORY_LIMIT (256 * MIB)
/* What one connection may hold even when that is spent, so that only the greedy are refused. */
#define INSPECTION_ALLOWANCE (2 * STREAM_READ_SIZE)
/* For one connection: some 50,000 statements of a usual size. */
#define REMEMBERED_LIMIT (32 * MIB)

/* How far into a message its names may reach. */
#define NAMES_REACH (64 * KIB)

static enum verdict forward(struct relay *relay, struct request request)
{
    pending_push(&relay->pending, request);
    return FORWARD;
}

static enum verdict forward_plain(struct relay *relay, const struct frame *frame)
{
    return forward(relay, (struct request){.type = frame->type});
}

/* For a message whose names could not be read. If no more is to come, the server will object. */
static enum verdict collect_names(struct relay *relay, const struct frame *frame)
{
    if (frame_is_whole(frame))
        return forward_plain(relay, frame);
    if (frame->body.length < NAMES_REACH)
        return COLLECT;
    relay_refuse(relay, "54000", "the name of a statement or a portal is longer than %zu KiB",
                 NAMES_REACH / KIB);
    return HOLD;
}

/* Refuses the client if not. */
static bool has_memory(struct relay *relay, size_t collected)
{
    size_t remembered = relay->statements.bytes + relay->portals.bytes + relay->pending.bytes;

    if (remembered > REMEMBERED_LIMIT) {
        relay_refuse(relay, "54000",
                     "this connection's prepared statements take more than the %zu MiB that "
                     "ddlgate will remember; close some",
                     REMEMBERED_LIMIT / MIB);
        return false;
    }
    if (metrics[METRIC_INSPECTION_BYTES] > INSPECTION_MEMORY_LIMIT &&
        remembered + collected > INSPECTION_ALLOWANCE) {
        relay_refuse(relay, "53200", "all %zu MiB for inspecting statements are in use; try again",
                     INSPECTION_MEMORY_LIMIT / MIB);
        return false;
    }
    return true;
}

static void log_statement(const struct relay *relay, const char *redacted)
{
    conn_emit(relay->conn, EVENT_STATEMENT, json_pack("{s:o}", "statement", log_text(redacted)));
}

static void note_unread(const struct relay *relay, const struct frame *frame)
{
    conn_emit(relay->conn, EVENT_STATEMENT_UNREAD,
              json_pack("{s:I,s:s}", "bytes", (json_int_t)frame->length, "reason",
                        "it is over 16 MiB, so no rule applies to it"));
}

/* Once for each text, when it is sure to be sent. */
static void note_script(struct relay *relay, const struct script *script, size_t length)
{
    struct conn *conn = relay->conn;

    if (length > SPLIT_GRAMMAR_LIMIT)
        metrics[METRIC_STATEMENTS_SEARCHED]++;
    else
        metrics[script->parsed ? METRIC_STATEMENTS_PARSED : METRIC_STATEMENTS_REJECTED]++;
    if (script->from_dbt) {
        relay->sent_dbt_comment = true;
        free(conn->node);
        conn->node = xstrdup(script->node);
    }
    if (script->redacted)
        log_statement(relay, script->redacted);
}

static enum verdict collect_text(struct relay *relay, const struct frame *frame)
{
    return has_memory(relay, frame->body.length) ? COLLECT : HOLD;
}

/* A job's replies must not queue behind others that the client has not read. */
static bool ready_for_job(struct relay *relay)
{
    return speak_settle(relay) && !stream_is_congested(relay->conn->client);
}

static enum verdict dispatch_query(struct relay *relay, const struct frame *frame, struct slice sql)
{
    bool has_backslash = memchr(sql.data, '\\', sql.length);

    /* An earlier request may yet change what a backslash means. */
    if (has_backslash && !speak_settle(relay))
        return HOLD;
    struct script *script =
        inspect(&relay->inspection, relay->conn, frame, sql, &relay->parameters.dialect);
    if (!script || (script->count && !ready_for_job(relay)))
        return HOLD;
    if (script->overflowed) {
        relay_refuse(relay, "54000",
                     "one message holds more than %d statements that rules apply to",
                     SCRIPT_STATEMENT_LIMIT);
        return HOLD;
    }
    if (script->count && !has_memory(relay, job_size(script)))
        return HOLD;
    note_script(relay, script, sql.length);

    /* The server reports settings only at the end of a batch, so within one we could be wrong. */
    bool sure = !has_backslash || !relay->transaction.executed;
    bool wanted = script->count && sure && !relay->pending.skipping;
    if (wanted)
        job_start(relay, JOB_FOR_QUERY, script, (struct slice){0});
    return wanted ? DROP : forward_plain(relay, frame);
}

static enum verdict on_query(struct relay *relay, const struct frame *frame)
{
    if (frame->length > INSPECT_LIMIT) {
        note_unread(relay, frame);
        return forward_plain(relay, frame);
    }
    if (!frame_is_whole(frame))
        return collect_text(relay, frame);

    struct slice sql = {frame->body.data, strnlen(frame->body.data, frame->length)};
    if (sql.length + 1 != frame->length)
        return forward_plain(relay, frame);
    return dispatch_query(relay, frame, sql);
}

/* script is NULL if the text was not read. */
static enum verdict forward_parse(struct relay *relay, const char *key, struct script *script)
{
    /* The server refuses to prepare several statements. */
    bool wanted = script && script->count && script->total == 1;
    const char *redacted = script ? script->redacted : NULL;
    struct name *name = names_open(&relay->statements, key, wanted || redacted);

    name_set_redacted(name, redacted);
    return forward(relay, (struct request){.type = MSG_PARSE,
                                           .name = name,
                                           .script = wanted ? script_ref(script) : NULL});
}

static enum verdict on_parse(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};
    const char *key = read_string(&reader);

    if (reader.overrun)
        return collect_names(relay, frame);
    if (frame->length > INSPECT_LIMIT) {
        note_unread(relay, frame);
        return forward_parse(relay, key, NULL);
    }
    if (!frame_is_whole(frame))
        return collect_text(relay, frame);
    if (!has_memory(relay, 0))
        return HOLD;

    struct slice sql = slice_of(read_string(&reader));
    struct script *script =
        inspect(&relay->inspection, relay->conn, frame, sql, &relay->parameters.dialect);
    /* An earlier batch may yet change the encoding that its names are in. */
    if (!script || (script->count && relay->pending.syncs))
        return HOLD;
    note_script(relay, script, sql.length);
    return forward_parse(relay, key, script);
}

static enum verdict on_bind(struct relay *relay, const struct frame *frame)
{
    if (!relay->statements.table && !relay->portals.table)
        return forward_plain(relay, frame);

    struct reader reader = {.rest = frame->body};
    const char *portal = read_string(&reader);
    const char *key = read_string(&reader);
    if (reader.overrun)
        return collect_names(relay, frame);
    if (!has_memory(relay, 0))
        return HOLD;

    struct name *source = names_open(&relay->statements, key, false);
    if (source && source->redacted && !source->just_logged)
        log_statement(relay, source->redacted);
    if (source)
        source->just_logged = false;
    /* A Parse that is still on its way may make the statement one that rules want. */
    bool wanted = source && (source->script || relay->pending.bytes);
    return forward(relay, (struct request){.type = MSG_BIND,
                                           .name = names_open(&relay->portals, portal, wanted),
                                           .source = source});
}

static enum verdict on_close(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};
    struct names *names = read_byte(&reader) == 'S' ? &relay->statements : &relay->portals;
    const char *key = read_string(&reader);

    if (reader.overrun)
        return collect_names(relay, frame);
    struct name *name = names_open(names, key, false);
    name_set_redacted(name, NULL);
    return forward(relay, (struct request){.type = MSG_CLOSE, .name = name});
}

static enum verdict on_execute(struct relay *relay, const struct frame *frame)
{
    if (!relay->portals.table)
        return forward_plain(relay, frame);
    if (!frame_is_whole(frame))
        return collect_names(relay, frame);

    struct reader reader = {.rest = frame->body};
    struct name *portal = names_open(&relay->portals, read_string(&reader), false);
    enum verdict verdict = DROP;

    if (portal && !ready_for_job(relay)) {
        verdict = HOLD;
    } else if (portal && portal->script && !relay->pending.skipping &&
               relay->transaction.status != STATUS_FAILED) {
        job_start(relay, JOB_FOR_EXECUTE, portal->script, frame->body);
        name_set_script(portal, NULL); /* a portal runs its statement once */
    } else {
        verdict = forward_plain(relay, frame);
    }
    name_close(portal);
    return verdict;
}

static bool must_wait(struct relay *relay)
{
    if (pending_awaits_copy_data(&relay->pending))
        return false;
    if (relay->pending.count >= PENDING_LIMIT) {
        speak_settle(relay);
        return true;
    }
    /* Any ReadyForQuery may be the one at which a debt falls due, with nothing else in the way. */
    return relay->job || relay->ready_withheld ||
           (relay->ledger.due_at_transaction_end && relay->pending.syncs);
}

static enum verdict dispatch(struct relay *relay, const struct frame *frame)
{
    if (frame->type == MSG_TERMINATE) {
        relay->presence = CLIENT_LEFT;
        relay->says_terminate = true;
        pump_halt(&relay->conn->requests);
        return DROP;
    }
    if (relay->discarding && frame->type != MSG_SYNC)
        return DROP;
    relay->discarding = false;
    if (pending_awaits_copy_data(&relay->pending) && frame->type != MSG_COPY_DATA)
        return forward_plain(relay, frame);

    switch (frame->type) {
    case MSG_COPY_DATA:
        return FORWARD_BULK;
    case MSG_QUERY:
        return on_query(relay, frame);
    case MSG_PARSE:
        return on_parse(relay, frame);
    case MSG_BIND:
        return on_bind(relay, frame);
    case MSG_EXECUTE:
        return on_execute(relay, frame);
    case MSG_CLOSE:
        return on_close(relay, frame);
    default:
        return forward_plain(relay, frame);
    }
}

enum verdict relay_on_request(void *context, const struct frame *frame)
{
    struct relay *relay = context;

    if (inspect_is_busy(relay->inspection) || must_wait(relay))
        return HOLD;
    enum verdict verdict = dispatch(relay, frame);
    if (verdict != HOLD)
        inspect_end(&relay->inspection);
    return verdict;
}
