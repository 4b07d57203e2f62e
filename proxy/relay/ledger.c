#include "proxy/relay/ledger.h"

#include "proxy/observe/metrics.h"
#include "rules/owed.h"

#include <stdlib.h>
#include <utlist.h>

/* Past these, a connection's statements are left to run, or fail, where they stand. */
#define OWED_LIMIT 1024
#define OWED_BYTES_LIMIT (16 * MIB)

/* Each is a warehouse connection that no client is using. */
#define LINGERING_LIMIT 32

static struct ledger *lingering;
static size_t lingering_count;

bool ledger_can_owe(const struct ledger *ledger)
{
    return ledger->count < OWED_LIMIT && ledger->bytes < OWED_BYTES_LIMIT;
}

bool ledger_can_linger(const struct ledger *ledger)
{
    return ledger->lingering || lingering_count < LINGERING_LIMIT;
}

/* sign is 1 or -1. */
static void account(struct ledger *ledger, const struct owed *owed, size_t sign)
{
    const struct debt *debt = &owed->debt;
    size_t bytes = strlen(debt->sql) + script_size(owed->script);
    bool lingered = ledger->lingering;

    ledger->count += sign;
    ledger->promises += sign * debt->promised;
    ledger->bytes += sign * bytes;
    ledger->due_at_transaction_end += sign * (debt->due == DUE_AT_TRANSACTION_END);
    ledger->lingering += sign * (debt->is_vacuum && debt->due == DUE_AT_DISCONNECT);
    metrics[METRIC_VACUUM_OWED] += sign * debt->is_vacuum;
    metrics[METRIC_INSPECTION_BYTES] += sign * bytes;

    if (lingered == (ledger->lingering > 0))
        return;
    lingering_count += sign;
    if (lingered)
        DL_DELETE(lingering, ledger);
    else
        DL_APPEND(lingering, ledger);
}

static void free_owed(struct owed *owed)
{
    script_unref(owed->script);
    free(owed->debt.sql);
    free(owed->node);
    free(owed);
}

void ledger_paid(struct ledger *ledger, struct owed *owed)
{
    account(ledger, owed, (size_t)-1);
    DL_DELETE(ledger->entries, owed);
    free_owed(owed);
}

/* Takes over fields. */
static void log_owed(const struct ledger *ledger, const struct owed *owed, enum event event,
                     json_t *fields)
{
    const struct script *script = owed->script;
    json_t *all = json_pack("{s:o*,s:o*}", "node", log_text(owed->node), "statement",
                            log_sql(script->count ? script->statements[0].redacted : NULL));

    json_object_update_new(all, fields);
    conn_emit(ledger->conn, event, all);
}

static bool is_redundant(const struct ledger *ledger, const struct owed *owed)
{
    const struct owed *other;

    DL_FOREACH (ledger->entries, other) {
        if (strcmp(other->debt.sql, owed->debt.sql) == 0 ||
            owed_is_covered(owed->script, other->script))
            return true;
    }
    return false;
}

void ledger_add(struct ledger *ledger, struct debt *debt, const struct dialect *dialect)
{
    struct owed *owed = xalloc(sizeof(*owed));

    owed->debt = *debt;
    owed->script = script_parse(slice_of(debt->sql), dialect, false);
    owed->node = xstrdup(ledger->conn->node);
    debt->sql = NULL;
    if (!debt->promised && is_redundant(ledger, owed)) {
        free_owed(owed);
        return;
    }
    DL_APPEND(ledger->entries, owed);
    account(ledger, owed, 1);
    if (debt->is_vacuum) {
        log_owed(ledger, owed, EVENT_VACUUM_OWED,
                 json_pack("{s:s}", "until",
                           debt->due == DUE_AT_DISCONNECT ? "disconnect" : "transaction_end"));
    }
}

static bool is_settled(const struct owed *owed)
{
    return owed->state == OWED_AFTER_COMMIT || owed->state == OWED_AFTER_ROLLBACK;
}

/* A microbatch model has a connection for each batch. One VACUUM yet to come serves them all. */
static bool is_owed_elsewhere(const struct conn *conn, const struct owed *owed)
{
    for (const struct ledger *other = lingering; other; other = other->next) {
        if (strcmp(other->conn->user, conn->user) != 0 ||
            strcmp(other->conn->database, conn->database) != 0)
            continue;
        for (const struct owed *theirs = other->entries; theirs; theirs = theirs->next) {
            if (is_settled(theirs) && !theirs->sent &&
                owed_is_covered(owed->script, theirs->script))
                return true;
        }
    }
    return false;
}

static void on_transaction_end(struct ledger *ledger, struct owed *owed, bool committed)
{
    if (owed->state == OWED_AWAITING_COMMIT &&
        (owed->debt.promised || (committed && !is_owed_elsewhere(ledger->conn, owed)))) {
        owed->state = committed ? OWED_AFTER_COMMIT : OWED_AFTER_ROLLBACK;
        return;
    }
    if (owed->debt.promised) {
        log_owed(ledger, owed, EVENT_VACUUM_DROPPED,
                 json_pack("{s:s}", "reason", "its transaction failed"));
    }
    ledger_paid(ledger, owed);
}

void ledger_on_transaction(struct ledger *ledger, enum transaction_event event)
{
    struct owed *owed;
    struct owed *next;

    if (event == TRANSACTION_GOES_ON)
        return;
    DL_FOREACH_SAFE (ledger->entries, owed, next) {
        if (is_settled(owed))
            continue;
        if (event == TRANSACTION_FAILED)
            owed->state = OWED_IN_FAILED_TRANSACTION;
        else if (event == TRANSACTION_RECOVERED)
            owed->state = OWED_AWAITING_COMMIT;
        else
            on_transaction_end(ledger, owed, event == TRANSACTION_COMMITTED);
    }
}

void ledger_note_run(struct ledger *ledger, const struct script *script)
{
    struct owed *owed;
    struct owed *next;

    DL_FOREACH_SAFE (ledger->entries, owed, next) {
        if (!owed->debt.promised && owed->script != script && owed_is_covered(owed->script, script))
            ledger_paid(ledger, owed);
    }
}

void ledger_put_off(struct ledger *ledger)
{
    struct owed *owed;

    DL_FOREACH (ledger->entries, owed) {
        account(ledger, owed, (size_t)-1);
        owed->debt.due = DUE_AT_DISCONNECT;
        account(ledger, owed, 1);
    }
}

/* The higher goes first: what is quick before what is not, and a promise before what it covers. */
static int urgency(const struct owed *owed)
{
    return 2 * !owed->debt.is_vacuum + owed->debt.promised;
}

struct owed *ledger_next(const struct ledger *ledger, bool disconnected)
{
    struct owed *owed;
    struct owed *best = NULL;

    DL_FOREACH (ledger->entries, owed) {
        if (is_settled(owed) && (disconnected || owed->debt.due == DUE_AT_TRANSACTION_END) &&
            (!best || urgency(owed) > urgency(best)))
            best = owed;
    }
    return best;
}

void ledger_failed(struct ledger *ledger, struct owed *owed, const char *sqlstate,
                   const char *reason)
{
    bool vacuum = owed->debt.is_vacuum;

    log_owed(ledger, owed, vacuum ? EVENT_VACUUM_FAILED : EVENT_CHECK_SKIPPED,
             json_pack("{s:o,s:s}", "sqlstate", log_text(sqlstate), "reason", reason));
    ledger_paid(ledger, owed);
}

void ledger_abandon(struct ledger *ledger, const char *reason)
{
    struct owed *owed;
    struct owed *next;

    ledger_on_transaction(ledger, TRANSACTION_ROLLED_BACK);
    DL_FOREACH_SAFE (ledger->entries, owed, next)
        ledger_failed(ledger, owed, "08006", reason);
}
