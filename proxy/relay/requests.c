#include "proxy/relay/requests.h"

#include "proxy/relay/extended.h"
#include "proxy/relay/forward.h"
#include "proxy/relay/text.h"

/* About the most SQL that rules add for one statement, in its plan and again on the way out. */
#define PLAN_SIZE (64 * KIB)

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
    return text_lack_of_memory(relay, script->count * PLAN_SIZE);
}

static enum verdict dispatch_query(struct relay *relay, const struct frame *frame, struct slice sql)
{
    bool has_backslash = memchr(sql.data, '\\', sql.length);

    /* An earlier request may yet change what a backslash means. */
    if (has_backslash && !inject_drain(relay))
        return HOLD;
    struct script *script = text_read(relay, frame, sql);
    if (!script || (script->count && !ready_for_job(relay)))
        return HOLD;

    const char *unread = reason_not_to_plan(relay, script, has_backslash);
    bool wanted = script->count && !unread && !relay->pending.skipping;
    if (!(wanted && job_can_carry_postponed(relay, script)) && awaits_postponed(relay))
        return HOLD;
    text_note_script(relay, script, sql.length);
    if (unread)
        text_note_unread(relay, frame, unread);
    if (wanted)
        job_start_query(relay, script);
    return wanted ? DROP : forward_unknown(relay, frame);
}

static enum verdict on_query(struct relay *relay, const struct frame *frame)
{
    const char *unread = text_reason_not_to_read(relay, frame);

    if (unread) {
        if (awaits_postponed(relay))
            return HOLD;
        text_note_unread(relay, frame, unread);
        return forward_unknown(relay, frame);
    }
    if (!frame_is_whole(frame))
        return COLLECT;

    struct slice sql = {frame->body.data, strnlen(frame->body.data, frame->length)};
    if (sql.length + 1 != frame->length)
        return forward_plain(relay, frame);
    return dispatch_query(relay, frame, sql);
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
        return extended_on_parse(relay, frame);
    case MSG_BIND:
        return extended_on_bind(relay, frame);
    case MSG_DESCRIBE:
        return extended_on_describe(relay, frame);
    case MSG_EXECUTE:
        return extended_on_execute(relay, frame);
    case MSG_CLOSE:
        return extended_on_close(relay, frame);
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
