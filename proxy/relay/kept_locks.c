#include "proxy/relay/kept_locks.h"

#include "proxy/lock/builds.h"
#include "proxy/relay/inject.h"
#include "rules/engine/template.h"
#include "rules/sql_texts.h"

#include <stdlib.h>
#include <utlist.h>

struct kept_lock {
    uint64_t key;
    struct lock_wait *wait; /* NULL for an advisory lock in the warehouse */
    bool taken_once;        /* by SQL that takes it unless it fails */
    bool confirmed;         /* that SQL has succeeded */
    struct kept_lock *next;
};

static struct kept_lock *find(const struct relay *relay, uint64_t key)
{
    struct kept_lock *kept;

    LL_SEARCH_SCALAR(relay->kept_locks, kept, key, key);
    return kept;
}

bool kept_locks_has(const struct relay *relay, uint64_t key)
{
    return find(relay, key);
}

static struct kept_lock *add(struct relay *relay, uint64_t key)
{
    struct kept_lock *kept = xalloc(sizeof(*kept));

    kept->key = key;
    LL_PREPEND(relay->kept_locks, kept);
    return kept;
}

void kept_locks_adopt(struct relay *relay, uint64_t key, struct lock_wait *wait)
{
    add(relay, key)->wait = wait;
}

void kept_locks_expect(struct relay *relay, const struct lock_request *request)
{
    uint64_t key = request->keys.items[0].key;
    struct kept_lock *kept = find(relay, key);

    if (kept)
        kept->taken_once = false;
    else
        add(relay, key)->taken_once = !request->is_guess;
}

static void forget(struct relay *relay, struct kept_lock *kept)
{
    LL_DELETE(relay->kept_locks, kept);
    if (kept->wait) {
        builds_add(&kept->wait->lock, relay->conn->id);
        lock_wait_end(kept->wait, "ok", true);
    }
    free(kept);
}

static void add_unlock(struct relay *relay, struct buffer *out, const struct kept_lock *kept)
{
    char *sql =
        template_fill(SQL_RELEASE_MODEL_LOCK, &relay->parameters.dialect,
                      ARGUMENTS(ARGUMENT_OF_NUMBER(kept->key), ARGUMENT_OF_NUMBER(relay->conn->pid),
                                argument_of_bool(kept->taken_once && kept->confirmed)));

    inject_batch(relay, out, sql, OWNER_NOBODY);
    free(sql);
}

/*
 * An unlock cannot be part of the model's last statement, since the next job would start before
 * that had committed. The client does not wait for the reply.
 */
void kept_locks_release_unlisted(struct relay *relay)
{
    struct buffer out = {};
    struct kept_lock *kept;
    struct kept_lock *next;

    if (!relay->kept_locks || !relay_is_quiet(relay) || relay->transaction.in_batch ||
        relay->transaction.failed || relay->presence == CLIENT_ANNOUNCED)
        return;
    LL_FOREACH_SAFE(relay->kept_locks, kept, next)
    {
        if (model_locks_find(&relay->memory.model, kept->key)) {
            kept->confirmed = true;
            continue;
        }
        if (!kept->wait && relay->blocks != BLOCKS_REFUSED)
            add_unlock(relay, &out, kept);
        forget(relay, kept);
    }
    if (out.length)
        inject_send(relay, &out);
}

bool kept_locks_are_in_use(const struct relay *relay)
{
    return relay->kept_locks && relay->kept_locks->wait && relay->pending.count;
}

void kept_locks_end(struct relay *relay)
{
    while (relay->kept_locks)
        forget(relay, relay->kept_locks);
}
