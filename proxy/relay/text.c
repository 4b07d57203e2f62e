#include "proxy/relay/text.h"

#include "base/budget.h"
#include "parser/split.h"
#include "proxy/config/settings.h"
#include "proxy/observe/log.h"

/* What one connection may hold even when the budget is spent, so that small messages are read. */
#define ALLOWANCE (2 * STREAM_READ_SIZE)

const char *text_lack_of_memory(const struct relay *relay, size_t wanted)
{
    size_t remembered = relay->statements.bytes + relay->portals.bytes + relay->pending.bytes;

    return remembered + wanted > ALLOWANCE && budget_used() + wanted > BUDGET_LIMIT
               ? "the memory for reading statements is in use, so no rule applies to it"
               : NULL;
}

const char *text_reason_not_to_read(const struct relay *relay, const struct frame *frame)
{
    if (frame->length > INSPECT_LIMIT)
        return "it is over 16 MiB, so no rule applies to it";
    return frame_is_whole(frame) ? NULL : text_lack_of_memory(relay, frame->body.length);
}

void text_note_unread(const struct relay *relay, const struct frame *frame, const char *reason)
{
    conn_emit(relay->conn, EVENT_STATEMENT_UNREAD,
              json_pack("{s:I,s:s}", "bytes", (json_int_t)frame->length, "reason", reason));
}

void text_log(const struct relay *relay, const char *redacted)
{
    conn_emit(relay->conn, EVENT_STATEMENT, json_pack("{s:o}", "statement", log_text(redacted)));
}

void text_note_node(struct relay *relay, const struct script *script)
{
    relay->sent_dbt_comment |= script->from_dbt;
    if (script->from_dbt && progress_on_text(&relay->progress, relay->conn, script->node))
        memory_on_new_node(&relay->memory);
}

void text_note_script(struct relay *relay, const struct script *script, size_t length)
{
    if (length > SPLIT_GRAMMAR_LIMIT)
        metrics[METRIC_STATEMENTS_SEARCHED]++;
    else
        metrics[script->parsed ? METRIC_STATEMENTS_PARSED : METRIC_STATEMENTS_REJECTED]++;
    text_note_node(relay, script);
    if (script->redacted)
        text_log(relay, script->redacted);
}

/* A prepared statement may run in any later state, so more kinds are wanted of it than now. */
struct script *text_read(struct relay *relay, const struct frame *frame, struct slice sql)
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
