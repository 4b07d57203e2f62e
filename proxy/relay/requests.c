#include "proxy/relay/requests.h"

#include "base/budget.h"
#include "parser/split.h"
#include "proxy/config/settings.h"
#include "proxy/observe/log.h"
#include "proxy/relay/inject.h"
#include "proxy/relay/job.h"
#include "rules/engine/dbt.h"

#include <stdlib.h>

/* What one connection may hold even when the budget is spent, so that small messages are read. */
#define ALLOWANCE (2 * STREAM_READ_SIZE)
/* For one connection: some 50,000 statements of a usual size. */
#define REMEMBERED_LIMIT (32 * MIB)
/* About the most SQL that rules add for one statement, in its plan and again on the way out. */
#define PLAN_SIZE (64 * KIB)

/* How far into a message its names may reach. */
#define NAMES_REACH (64 * KIB)

/* A Bind that has no values, but a format for each column that a result can have, fits in this. */
#define BINDING_LIMIT (4 * KIB)

/* The server looks up the tables of these as it prepares them, and not only as it runs them. */
#define BINDING_KINDS                                                                              \
    (KIND(OTHER) | KIND(CREATE) | KIND(WRITE) | KIND(LIST_COLUMNS) | KIND(LIST_INDEXES))

static enum verdict forward(struct relay *relay, struct request request)
{
    pending_push(&relay->pending, request);
    return FORWARD;
}

static enum verdict forward_plain(struct relay *relay, const struct frame *frame)
{
    return forward(relay, (struct request){.type = frame->type});
}

/* A job's replies must not queue behind others that the client has not read. */
static bool ready_for_job(struct relay *relay)
{
    return inject_drain(relay) && !stream_is_congested(relay->conn->client);
}

/*
 * For a request that must not overtake the postponed statements. Returns true if there are any,
 * and the request must then be held while a job carries them out.
 */
static bool awaits_postponed(struct relay *relay)
{
    relay->memory.sighting = 0; /* the request may change what was seen */
    if (!memory_has_postponed(&relay->memory) || relay->transaction.failed ||
        relay->pending.skipping)
        return false;
    if (!ready_for_job(relay))
        return true;
    job_start_postponed(relay);
    return true;
}

static enum verdict forward_unknown(struct relay *relay, const struct frame *frame)
{
    return awaits_postponed(relay) ? HOLD : forward_plain(relay, frame);
}

/*
 * Inside a block, a job runs the postponed statements ahead of its own. Outside one they need a
 * transaction to themselves, since the statement may refuse to share one. Their partner does not.
 */
static bool job_can_carry_postponed(const struct relay *relay, const struct script *script)
{
    return transaction_in_block(&relay->transaction) ||
           (script_is_single(script) &&
            script->kinds & memory_partners_of_postponed(&relay->memory));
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

/* Why the connection may not hold this much more, or NULL if it may. */
static const char *lack_of_memory(const struct relay *relay, size_t wanted)
{
    size_t remembered = relay->statements.bytes + relay->portals.bytes + relay->pending.bytes;

    return remembered + wanted > ALLOWANCE && budget_used() + wanted > BUDGET_LIMIT
               ? "the memory for reading statements is in use, so no rule applies to it"
               : NULL;
}

/* Why a text is passed on without being read, or NULL. */
static const char *reason_not_to_read(const struct relay *relay, const struct frame *frame)
{
    if (frame->length > INSPECT_LIMIT)
        return "it is over 16 MiB, so no rule applies to it";
    return frame_is_whole(frame) ? NULL : lack_of_memory(relay, frame->body.length);
}

static void note_unread(const struct relay *relay, const struct frame *frame, const char *reason)
{
    conn_emit(relay->conn, EVENT_STATEMENT_UNREAD,
              json_pack("{s:I,s:s}", "bytes", (json_int_t)frame->length, "reason", reason));
}

static void log_statement(const struct relay *relay, const char *redacted)
{
    conn_emit(relay->conn, EVENT_STATEMENT, json_pack("{s:o}", "statement", log_text(redacted)));
}

static void note_node(struct relay *relay, const struct script *script)
{
    relay->sent_dbt_comment |= script->from_dbt;
    if (script->from_dbt && progress_on_text(&relay->progress, relay->conn, script->node))
        memory_on_new_node(&relay->memory);
}

/* Once for each text, when it is sure to be sent. */
static void note_script(struct relay *relay, const struct script *script, size_t length)
{
    if (length > SPLIT_GRAMMAR_LIMIT)
        metrics[METRIC_STATEMENTS_SEARCHED]++;
    else
        metrics[script->parsed ? METRIC_STATEMENTS_PARSED : METRIC_STATEMENTS_REJECTED]++;
    note_node(relay, script);
    if (script->redacted)
        log_statement(relay, script->redacted);
}

/* A prepared statement may run in any later state, so more kinds are wanted of it than now. */
static struct script *read_text(struct relay *relay, const struct frame *frame, struct slice sql)
{
    bool prepares = frame->type == MSG_PARSE;
    kind_set later = prepares ? KIND(DEALLOCATE) : 0;
    kind_set of_dbt =
        session_wanted_kinds(relay, true) | later | (prepares ? TRANSACTION_KINDS : 0);
    struct script_options options = {
        .wanted = relay_is_dbt(relay) ? of_dbt : session_wanted_kinds(relay, false) | later,
        .wanted_from_dbt = of_dbt,
        .redact = settings.log_sql == LOG_SQL_ALL,
    };

    const struct dialect *dialect = &relay->parameters.dialect;
    struct script *script = inspect(&relay->inspection, relay->conn, frame, sql, dialect, options);

    if (!script || script->count || !(script->from_dbt || relay_is_dbt(relay)))
        return script;
    /* Only now is the node known, and with it whether the text may name the model. */
    options.wanted = options.wanted_from_dbt =
        of_dbt |
        session_naming_kinds(relay, script->from_dbt ? script->node : relay->conn->node, sql);
    return options.wanted == of_dbt
               ? script
               : inspect(&relay->inspection, relay->conn, frame, sql, dialect, options);
}

/* Why no rule can apply to a Query that has been read, or NULL. */
static const char *reason_not_to_plan(const struct relay *relay, const struct script *script,
                                      bool has_backslash)
{
    if (script->overflowed)
        return "it holds more than 4,096 statements that rules might want, so none applies";
    if (!script->count)
        return NULL;
    /* The server reports settings only at the end of a batch. */
    if (has_backslash && relay->transaction.executed)
        return "its batch may have changed what a backslash means, so no rule applies to it";
    return lack_of_memory(relay, script->count * PLAN_SIZE);
}

static enum verdict dispatch_query(struct relay *relay, const struct frame *frame, struct slice sql)
{
    bool has_backslash = memchr(sql.data, '\\', sql.length);

    /* An earlier request may yet change what a backslash means. */
    if (has_backslash && !inject_drain(relay))
        return HOLD;
    struct script *script = read_text(relay, frame, sql);
    if (!script || (script->count && !ready_for_job(relay)))
        return HOLD;

    const char *unread = reason_not_to_plan(relay, script, has_backslash);
    bool wanted = script->count && !unread && !relay->pending.skipping;
    if (!(wanted && job_can_carry_postponed(relay, script)) && awaits_postponed(relay))
        return HOLD;
    note_script(relay, script, sql.length);
    if (unread)
        note_unread(relay, frame, unread);
    if (wanted)
        job_start_query(relay, script);
    return wanted ? DROP : forward_plain(relay, frame);
}

static enum verdict on_query(struct relay *relay, const struct frame *frame)
{
    const char *unread = reason_not_to_read(relay, frame);

    if (unread) {
        if (awaits_postponed(relay))
            return HOLD;
        note_unread(relay, frame, unread);
        return forward_plain(relay, frame);
    }
    if (!frame_is_whole(frame))
        return COLLECT;

    struct slice sql = {frame->body.data, strnlen(frame->body.data, frame->length)};
    if (sql.length + 1 != frame->length)
        return forward_plain(relay, frame);
    return dispatch_query(relay, frame, sql);
}

/*
 * Whether the postponed statements must run before one of these kinds is prepared or bound. Outside
 * a block they need a transaction to themselves, and once there is a portal no Sync can end one.
 */
static bool needs_postponed(const struct relay *relay, kind_set kinds)
{
    if (!kinds)
        return true;
    return kinds & (transaction_in_block(&relay->transaction)
                        ? BINDING_KINDS
                        : ~memory_partners_of_postponed(&relay->memory));
}

/* Either of script and redacted may be NULL, if there is nothing to remember. */
static enum verdict forward_parse(struct relay *relay, const char *key, struct script *script,
                                  const char *redacted)
{
    struct prepared *name = prepared_open(&relay->statements, key, script || redacted);

    prepared_set_redacted(name, redacted);
    if (name)
        name->kinds = script ? script->kinds : 0;
    return forward(relay,
                   (struct request){.type = MSG_PARSE, .name = name, .script = script_ref(script)});
}

static const char *reason_not_to_remember(const struct relay *relay, const struct script *script)
{
    if (relay->statements.bytes + relay->portals.bytes + relay->pending.bytes > REMEMBERED_LIMIT)
        return "the connection's prepared statements take over 32 MiB, so no rule applies to it";
    return lack_of_memory(relay, script_size(script));
}

/* Returns true if the Parse must be held while a job waits for the model's lock. */
static bool awaits_model(struct relay *relay, struct script *script)
{
    if (!relay->parameters.dialect.redshift || !script_is_single(script) || relay->pending.skipping)
        return false;
    note_node(relay, script);
    if (!session_lacks_model_lock(relay, script->statements))
        return false;
    if (ready_for_job(relay))
        job_start_parse(relay, script);
    return true;
}

static enum verdict dispatch_parse(struct relay *relay, const struct frame *frame, const char *key,
                                   struct slice sql)
{
    struct script *script = read_text(relay, frame, sql);

    /* An earlier batch may yet change the encoding that its names are in. */
    if (!script || (script->count && relay->pending.syncs))
        return HOLD;
    /* The server refuses to prepare several statements. */
    bool wanted = script_is_single(script) && script->kinds != KIND(OTHER);
    if (needs_postponed(relay, wanted ? script->kinds : 0) && awaits_postponed(relay))
        return HOLD;
    if (awaits_model(relay, script))
        return HOLD;
    relay->harmless_work += relay->parameters.dialect.redshift && dbt_is_preliminary(script, sql);
    note_script(relay, script, sql.length);

    const char *unread = wanted || script->redacted ? reason_not_to_remember(relay, script) : NULL;
    if (unread && wanted)
        note_unread(relay, frame, unread);
    return forward_parse(relay, key, wanted && !unread ? script : NULL,
                         unread ? NULL : script->redacted);
}

static enum verdict on_parse(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};
    const char *key = read_string(&reader);
    const char *unread = reason_not_to_read(relay, frame);

    if (reader.overrun)
        return collect_names(relay, frame);
    if (unread) {
        if (awaits_postponed(relay))
            return HOLD;
        note_unread(relay, frame, unread);
        return forward_parse(relay, key, NULL, NULL);
    }
    if (!frame_is_whole(frame))
        return COLLECT;
    return dispatch_parse(relay, frame, key, slice_of(read_string(&reader)));
}

/* A Parse that is still on its way may yet fail, and leave the statement as it was. */
static kind_set possible_kinds(const struct prepared *statement)
{
    if (!statement)
        return 0;
    return statement->kinds | (statement->script ? statement->script->kinds : 0);
}

/* Takes what follows the names in a Bind: a count of formats, the formats and a count of values. */
static bool binds_no_values(struct reader reader)
{
    for (unsigned formats = read_u16(&reader); formats && !reader.overrun; formats--)
        read_u16(&reader);
    return !read_u16(&reader) && !reader.overrun;
}

static enum verdict on_bind(struct relay *relay, const struct frame *frame)
{
    if (!relay->statements.table && !relay->portals.table)
        return forward_unknown(relay, frame);

    struct reader reader = {.rest = frame->body};
    const char *key = read_string(&reader);
    const char *source_key = read_string(&reader);
    bool is_short = frame->length <= BINDING_LIMIT;
    if (reader.overrun || (is_short && !frame_is_whole(frame)))
        return collect_names(relay, frame);

    struct prepared *source = prepared_open(&relay->statements, source_key, false);
    if (needs_postponed(relay, source ? source->kinds : 0) && awaits_postponed(relay)) {
        prepared_close(source);
        return HOLD;
    }
    if (source && source->redacted && !source->just_logged)
        log_statement(relay, source->redacted);
    if (source)
        source->just_logged = false;

    kind_set kinds = possible_kinds(source);
    struct prepared *portal =
        prepared_open(&relay->portals, key, kinds && relay->portals.bytes < REMEMBERED_LIMIT);
    if (portal)
        portal->kinds = kinds | (portal->script ? portal->script->kinds : 0);
    prepared_set_binding(portal,
                         is_short && binds_no_values(reader) ? reader.rest : (struct slice){0});
    return forward(relay, (struct request){.type = MSG_BIND, .name = portal, .source = source});
}

static enum verdict on_describe(struct relay *relay, const struct frame *frame)
{
    if (!memory_has_postponed(&relay->memory))
        return forward_plain(relay, frame);

    struct reader reader = {.rest = frame->body};
    bool of_statement = read_byte(&reader) == 'S';
    const char *key = read_string(&reader);
    if (reader.overrun)
        return collect_names(relay, frame);

    struct prepared *statement = prepared_open(&relay->statements, key, false);
    bool binds = of_statement && needs_postponed(relay, statement ? statement->kinds : 0);
    prepared_close(statement);
    return (binds ? forward_unknown : forward_plain)(relay, frame);
}

static enum verdict on_close(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};
    struct prepared_table *table = read_byte(&reader) == 'S' ? &relay->statements : &relay->portals;
    const char *key = read_string(&reader);

    if (reader.overrun)
        return collect_names(relay, frame);
    struct prepared *name = prepared_open(table, key, false);
    prepared_set_redacted(name, NULL);
    return forward(relay, (struct request){.type = MSG_CLOSE, .name = name});
}

static enum verdict execute_wanted(struct relay *relay, const struct frame *frame,
                                   struct prepared *portal)
{
    bool ready = pending_only_prepares(&relay->pending) && relay->pending.count
                     ? !stream_is_congested(relay->conn->client)
                     : ready_for_job(relay);

    if (!ready)
        return HOLD;
    struct script *script = pending_expected_script(&relay->pending, portal);

    if (!script || relay->pending.skipping ||
        (relay->transaction.failed && !(script->kinds & TRANSACTION_KINDS)))
        return forward_unknown(relay, frame);
    if (!job_can_carry_postponed(relay, script) && awaits_postponed(relay))
        return HOLD;
    job_start_execute(relay, script, frame->body, buffer_slice(&portal->binding));
    pending_forget_portal(&relay->pending, portal); /* a portal runs its statement once */
    return DROP;
}

static enum verdict on_execute(struct relay *relay, const struct frame *frame)
{
    if (!relay->portals.table)
        return forward_unknown(relay, frame);
    if (!frame_is_whole(frame))
        return collect_names(relay, frame);

    struct reader reader = {.rest = frame->body};
    struct prepared *portal = prepared_open(&relay->portals, read_string(&reader), false);
    enum verdict verdict =
        portal && portal->kinds & session_wanted_kinds(relay, relay_is_dbt(relay))
            ? execute_wanted(relay, frame, portal)
            : forward_unknown(relay, frame);

    prepared_close(portal);
    return verdict;
}

/* Behind these the server sees the end of the input, as it would have on a direct connection. */
static bool is_last_word(const struct relay *relay, const struct frame *frame)
{
    return relay->conn->client->ended &&
           (frame->type == MSG_SYNC || frame->type == MSG_FLUSH || frame->type == MSG_TERMINATE) &&
           job_lets_client_leave(relay->job);
}

static bool must_wait(struct relay *relay, const struct frame *frame)
{
    if (pending_awaits_copy_data(&relay->pending))
        return false;
    if (relay->pending.count >= PENDING_LIMIT) {
        inject_drain(relay);
        return true;
    }
    if (relay->job)
        return !is_last_word(relay, frame);
    /* Any ReadyForQuery may be the one at which a deferred statement falls due. */
    return relay_withholds_ready(relay) ||
           (relay->deferred.due_at_transaction_end && relay->pending.syncs);
}

/* Returns true if the client already has the error for this request. */
static bool discard(struct relay *relay, const struct frame *frame)
{
    if (relay->duty != DUTY_DISCARD_REQUEST && relay->duty != DUTY_DISCARD_BATCH)
        return false;
    bool stands_alone = relay->duty == DUTY_DISCARD_REQUEST &&
                        (frame->type == MSG_QUERY || frame->type == MSG_FUNCTION_CALL);

    if (frame->type == MSG_SYNC)
        relay->duty = DUTY_NONE;
    else
        relay->duty = stands_alone ? DUTY_SEND_READY : DUTY_DISCARD_BATCH;
    return frame->type != MSG_SYNC;
}

static enum verdict dispatch(struct relay *relay, const struct frame *frame)
{
    if (frame->type == MSG_TERMINATE) {
        relay->says_terminate = true;
        /* No CREATE has followed the drop, so it was a hook's last word, and must take effect. */
        if (relay->memory.statements[REMEMBERED_SEED_DROP] &&
            (relay->job || awaits_postponed(relay)))
            return HOLD;
        session_on_client_left(relay);
        return DROP;
    }
    if (discard(relay, frame))
        return DROP;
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
    case MSG_DESCRIBE:
        return on_describe(relay, frame);
    case MSG_EXECUTE:
        return on_execute(relay, frame);
    case MSG_CLOSE:
        return on_close(relay, frame);
    case MSG_FUNCTION_CALL:
        return forward_unknown(relay, frame);
    default:
        return forward_plain(relay, frame);
    }
}

enum verdict requests_on_frame(void *context, const struct frame *frame)
{
    struct relay *relay = context;

    if (inspect_is_busy(relay->inspection) || must_wait(relay, frame))
        return HOLD;
    relay->heard_request = true;
    enum verdict verdict = dispatch(relay, frame);
    if (verdict != HOLD)
        inspect_end(&relay->inspection);
    return verdict;
}
