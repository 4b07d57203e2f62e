#include "proxy/relay/session.h"

#include "proxy/config/settings.h"
#include "proxy/net/clock.h"
#include "rules/engine/dbt_model.h"

static struct relay *by_key;

struct session_facts session_facts_of(const struct relay *relay)
{
    return (struct session_facts){
        .settings = &settings.rules,
        .dialect = &relay->parameters.dialect,
        .node = relay->conn->node,
        .pid = relay->conn->pid,
        .now_ms = now(),
        .begun_at = transaction_in_block(&relay->transaction) ? relay->begun_at : uv_hrtime(),
        .dbt = relay_is_dbt(relay),
        .runs_blocks = true,
        .can_resend = true,
        .can_clean_up = true,
        .can_defer = deferred_has_room(&relay->deferred),
        .can_linger = deferred_may_linger(&relay->deferred),
    };
}

struct planner session_planner(const struct relay *relay, const struct session_facts *facts)
{
    const struct transaction *transaction = &relay->transaction;
    struct planner planner = {
        .facts = facts,
        .in_block = transaction_in_block(transaction),
        .failed = transaction->failed,
        .executed = transaction->executed,
        .has_savepoints = transaction->has_savepoints,
    };

    memory_assign(&planner.memory, &relay->memory);
    return planner;
}

void session_update_wanted(struct relay *relay)
{
    struct session_facts facts = session_facts_of(relay);

    for (size_t dbt = 0; dbt < COUNT_OF(relay->wanted); dbt++) {
        facts.dbt = dbt;
        relay->wanted[dbt] = planner_wanted_kinds(&facts);
    }
}

kind_set session_wanted_kinds(const struct relay *relay, bool dbt)
{
    if (memory_watches_every_statement(&relay->memory))
        return ALL_KINDS;
    /* Only the statement, and not its tag, tells ROLLBACK from ROLLBACK TO. */
    bool follows_savepoints =
        dbt && (relay->store.items || relay->memory.flags || relay->memory.model.count);

    return relay->wanted[dbt] | (follows_savepoints ? TRANSACTION_KINDS : 0) |
           (relay->statements.table ? KIND(DEALLOCATE) : 0);
}

kind_set session_naming_kinds(const struct relay *relay, const char *node, struct slice sql)
{
    static const struct memory fresh;
    bool is_new = node && (!relay->conn->node || strcmp(node, relay->conn->node) != 0);
    struct session_facts facts = session_facts_of(relay);

    facts.dbt = true;
    return dbt_model_may_be_affected(is_new ? &fresh : &relay->memory, node, sql)
               ? planner_naming_kinds(&facts)
               : 0;
}

bool session_lacks_model_lock(const struct relay *relay, const struct statement *statement)
{
    const struct session_facts facts = session_facts_of(relay);
    struct planner planner = session_planner(relay, &facts);
    struct planned planned = planner_plan(&planner, statement, false, 0);
    const struct lock_request *lock = &planned.plan.lock;
    bool lacks = lock->label && lock->class == LOCK_MODEL && !lock->in_warehouse &&
                 !model_locks_find(&relay->memory.model, lock->keys.items[0].key);

    planned_free(&planned);
    memory_free(&planner.memory);
    return lacks;
}

struct deferred *session_due_before_ready(const struct relay *relay)
{
    if (!relay->deferred.due_at_transaction_end || transaction_in_block(&relay->transaction) ||
        relay->memory.flags & MEMORY_BACKUP_AWAITS_DROP || relay->presence == CLIENT_ANNOUNCED)
        return NULL;
    return deferred_next(&relay->deferred, false);
}

void session_on_client_left(struct relay *relay)
{
    if (relay->presence != CLIENT_PRESENT)
        return;
    relay->presence = CLIENT_LEFT;
    pump_halt(&relay->conn->requests);
    progress_on_leave(&relay->progress, relay->conn,
                      relay->transaction.failed ||
                          (relay->progress.has_work && !relay->says_terminate));
}

void session_register(struct relay *relay, struct slice key)
{
    if (relay->key.length || key.length < sizeof(uint32_t))
        return;
    relay->conn->pid = load_u32(key.data);
    buffer_add(&relay->key, key.data, key.length);
    HASH_ADD_KEYPTR(hh, by_key, relay->key.data, key.length, relay);
}

void session_unregister(struct relay *relay)
{
    if (relay->key.length)
        HASH_DELETE(hh, by_key, relay);
    buffer_free(&relay->key);
}

struct relay *session_find(struct slice key)
{
    struct relay *relay;

    HASH_FIND(hh, by_key, key.data, key.length, relay);
    return relay;
}
