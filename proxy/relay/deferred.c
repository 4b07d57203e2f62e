#include "proxy/relay/deferred.h"

#include "proxy/observe/log.h"

#include <stdlib.h>
#include <utlist.h>

/* Past these, a connection's statements are left to run, or fail, where they stand. */
#define COUNT_LIMIT 1024
#define BYTES_LIMIT (16 * MIB)

/* Each is a warehouse connection that no client is using. */
#define LINGERING_LIMIT 32

static struct deferred_queue *lingering;
static size_t lingering_count;

bool deferred_has_room(const struct deferred_queue *queue)
{
    return queue->count < COUNT_LIMIT && queue->bytes < BYTES_LIMIT;
}

bool deferred_may_linger(const struct deferred_queue *queue)
{
    return queue->lingering || lingering_count < LINGERING_LIMIT;
}

static struct slice text_of(const struct deferred *entry)
{
    return source_slice(&entry->statement->script->source, entry->statement->span);
}

static void count_in(const struct deferred *entry)
{
    struct deferred_queue *queue = entry->queue;

    queue->count++;
    queue->bytes += text_of(entry).length;
    queue->acknowledged += entry->acknowledged;
    queue->due_at_transaction_end += !entry->after_client;
    metrics[METRIC_VACUUM_OWED] += entry->statement->kind == STATEMENT_VACUUM;
    if (entry->kind->is_slow && entry->after_client && queue->lingering++ == 0) {
        DL_APPEND(lingering, queue);
        lingering_count++;
    }
}

static void count_out(const struct deferred *entry)
{
    struct deferred_queue *queue = entry->queue;

    queue->count--;
    queue->bytes -= text_of(entry).length;
    queue->acknowledged -= entry->acknowledged;
    queue->due_at_transaction_end -= !entry->after_client;
    metrics[METRIC_VACUUM_OWED] -= entry->statement->kind == STATEMENT_VACUUM;
    if (entry->kind->is_slow && entry->after_client && --queue->lingering == 0) {
        DL_DELETE(lingering, queue);
        lingering_count--;
    }
}

static void free_entry(struct deferred *entry)
{
    statement_keep(&entry->statement, NULL);
    free(entry->node);
    free(entry);
}

void deferred_done(struct deferred *entry)
{
    if (entry->fate == FATE_UNDECIDED)
        txn_store_remove(entry->queue->store, &entry->item);
    count_out(entry);
    DL_DELETE(entry->queue->entries, entry);
    free_entry(entry);
}

/* Takes over fields. event may be NULL, for none. */
static void emit(const struct deferred *entry, const char *event, json_t *fields)
{
    const struct statement *statement = entry->statement;
    char *redacted = statement->kind == STATEMENT_OTHER ? NULL : statement_redacted(statement);
    json_t *all =
        json_pack("{s:o*,s:o*}", "node", log_text(entry->node), "statement", log_sql(redacted));

    json_object_update_new(all, fields);
    if (event)
        conn_emit(entry->queue->conn, event_named(event), all);
    else
        json_decref(all);
    free(redacted);
}

static bool covers(const struct statement *done, const struct deferred *wanted)
{
    return wanted->kind->covers && wanted->kind->covers(done, wanted->statement);
}

static bool is_redundant(const struct deferred *entry)
{
    struct slice text = text_of(entry);
    const struct deferred *other;

    DL_FOREACH (entry->queue->entries, other) {
        if (covers(other->statement, entry) ||
            (text_of(other).length == text.length &&
             memcmp(text_of(other).data, text.data, text.length) == 0))
            return true;
    }
    return false;
}

/* A microbatch model has a connection for each batch. One VACUUM yet to come serves them all. */
static bool is_covered_elsewhere(const struct deferred *entry)
{
    const struct conn *conn = entry->queue->conn;

    for (const struct deferred_queue *other = lingering; other; other = other->next) {
        if (strcmp(other->conn->user, conn->user) != 0 ||
            strcmp(other->conn->database, conn->database) != 0)
            continue;
        for (const struct deferred *theirs = other->entries; theirs; theirs = theirs->next) {
            if (theirs != entry && theirs->fate != FATE_UNDECIDED && !theirs->sent &&
                covers(theirs->statement, entry))
                return true;
        }
    }
    return false;
}

static void put_off(struct deferred *entry)
{
    count_out(entry);
    entry->after_client = true;
    count_in(entry);
}

static void on_fate(struct txn_item *item, enum fate fate)
{
    struct deferred *entry = CONTAINER_OF(item, struct deferred, item);
    bool committed = fate == FATE_COMMITTED || fate == FATE_PREPARED;

    entry->fate = fate;
    /* The client could not send COMMIT PREPARED while it waited for what that would unblock. */
    if (fate == FATE_PREPARED)
        put_off(entry);
    if (entry->acknowledged ? fate != FATE_FAILED : committed && !is_covered_elsewhere(entry))
        return;
    if (entry->acknowledged)
        emit(entry, entry->kind->dropped_event,
             json_pack("{s:s}", "reason", "its transaction failed"));
    deferred_done(entry);
}

/* The client's own statement is kept as it was read. Only SQL that a rule wrote is read here. */
static void take_statement(struct deferred *entry, const struct action *action)
{
    static const struct script_options options = {KIND(VACUUM) | KIND(OTHER), ALL_KINDS, false};

    if (!action->sql) {
        statement_keep(&entry->statement, action->subject);
        return;
    }
    struct script *script =
        script_parse(slice_of(action->sql), &action->subject->script->dialect, options);
    if (script_is_single(script))
        statement_keep(&entry->statement, script->statements);
    script_unref(script);
}

void deferred_add(struct deferred_queue *queue, const struct action *action, const char *node)
{
    struct deferred *entry = xalloc(sizeof(*entry));

    entry->queue = queue;
    entry->kind = action->deferred;
    entry->node = xstrdup(node);
    entry->acknowledged = action->flags & ACTION_ACKNOWLEDGED;
    entry->after_client = action->when == WHEN_CLIENT_LEAVES;
    entry->item = (struct txn_item){.on_fate = on_fate, .outlives_savepoints = entry->acknowledged};
    take_statement(entry, action);
    if (!entry->statement || (!entry->acknowledged && is_redundant(entry))) {
        free_entry(entry);
        return;
    }
    DL_APPEND(queue->entries, entry);
    txn_store_add(queue->store, &entry->item);
    count_in(entry);
    emit(entry, entry->kind->queued_event,
         json_pack("{s:s}", "until", entry->after_client ? "disconnect" : "transaction_end"));
}

void deferred_note_run(struct deferred_queue *queue, const struct statement *statement)
{
    struct deferred *entry;
    struct deferred *next;

    DL_FOREACH_SAFE (queue->entries, entry, next) {
        if (!entry->acknowledged && entry->statement != statement && covers(statement, entry))
            deferred_done(entry);
    }
}

void deferred_put_off(struct deferred_queue *queue)
{
    struct deferred *entry;

    DL_FOREACH (queue->entries, entry)
        put_off(entry);
}

/* The higher goes first: quick before slow, and an acknowledged one before those it covers. */
static int urgency(const struct deferred *entry)
{
    return 2 * !entry->kind->is_slow + entry->acknowledged;
}

struct deferred *deferred_next(const struct deferred_queue *queue, bool client_left)
{
    struct deferred *entry;
    struct deferred *best = NULL;

    DL_FOREACH (queue->entries, entry) {
        if (entry->fate != FATE_UNDECIDED && (client_left || !entry->after_client) &&
            (!best || urgency(entry) > urgency(best)))
            best = entry;
    }
    return best;
}

void deferred_failed(struct deferred *entry, const char *sqlstate, const char *reason)
{
    emit(entry, entry->kind->failed_event,
         json_pack("{s:o,s:s}", "sqlstate", log_text(sqlstate), "reason", reason));
    deferred_done(entry);
}

void deferred_abandon(struct deferred_queue *queue, const char *reason)
{
    struct deferred *entry;
    struct deferred *next;

    DL_FOREACH_SAFE (queue->entries, entry, next)
        deferred_failed(entry, "08006", reason);
}
