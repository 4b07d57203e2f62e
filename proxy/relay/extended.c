#include "proxy/relay/extended.h"

#include "proxy/relay/forward.h"
#include "proxy/relay/text.h"
#include "rules/engine/dbt.h"

/* For one connection: some 50,000 statements of a usual size. */
#define REMEMBERED_LIMIT (32 * MIB)

/* How far into a message its names may reach. */
#define NAMES_REACH (64 * KIB)

/* A Bind that has no values, but a format for each column that a result can have, fits in this. */
#define BINDING_LIMIT (4 * KIB)

/* The server looks up the tables of these as it prepares them, and not only as it runs them. */
#define BINDING_KINDS                                                                              \
    (KIND(OTHER) | KIND(CREATE) | KIND(WRITE) | KIND(LIST_COLUMNS) | KIND(LIST_INDEXES))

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
    return text_lack_of_memory(relay, script_size(script));
}

/* Returns true if the Parse must be held while a job waits for the model's lock. */
static bool awaits_model(struct relay *relay, struct script *script)
{
    if (!relay->parameters.dialect.redshift || !script_is_single(script) || relay->pending.skipping)
        return false;
    text_note_node(relay, script);
    if (!session_lacks_model_lock(relay, script->statements))
        return false;
    if (ready_for_job(relay))
        job_start_parse(relay, script);
    return true;
}

static enum verdict dispatch_parse(struct relay *relay, const struct frame *frame, const char *key,
                                   struct slice sql)
{
    struct script *script = text_read(relay, frame, sql);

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
    text_note_script(relay, script, sql.length);

    const char *unread = wanted || script->redacted ? reason_not_to_remember(relay, script) : NULL;
    if (unread && wanted)
        text_note_unread(relay, frame, unread);
    return forward_parse(relay, key, wanted && !unread ? script : NULL,
                         unread ? NULL : script->redacted);
}

enum verdict extended_on_parse(struct relay *relay, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};
    const char *key = read_string(&reader);
    const char *unread = text_reason_not_to_read(relay, frame);

    if (reader.overrun)
        return collect_names(relay, frame);
    if (unread) {
        if (awaits_postponed(relay))
            return HOLD;
        text_note_unread(relay, frame, unread);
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

enum verdict extended_on_bind(struct relay *relay, const struct frame *frame)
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
        text_log(relay, source->redacted);
    if (source)
        source->just_logged = false;

    kind_set kinds = possible_kinds(source);
    struct prepared *portal =
        prepared_open(&relay->portals, key, kinds && relay->portals.bytes < REMEMBERED_LIMIT);
    if (portal)
        portal->kinds = kinds | (portal->script ? portal->script->kinds : 0);
    prepared_set_binding(portal,
                         is_short && binds_no_values(reader) ? reader.rest : (struct slice){});
    return forward(relay, (struct request){.type = MSG_BIND, .name = portal, .source = source});
}

enum verdict extended_on_describe(struct relay *relay, const struct frame *frame)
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

enum verdict extended_on_close(struct relay *relay, const struct frame *frame)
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

enum verdict extended_on_execute(struct relay *relay, const struct frame *frame)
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
