#include "rules/engine/model_locks.h"

const struct model_lock *model_locks_find(const struct model_locks *locks, uint64_t key)
{
    for (size_t i = 0; i < locks->count; i++) {
        if (locks->items[i].key == key)
            return &locks->items[i];
    }
    return NULL;
}

bool model_locks_are_certain(const struct model_locks *locks)
{
    for (size_t i = 0; i < locks->count; i++) {
        if (!locks->items[i].is_guess)
            return true;
    }
    return false;
}

bool model_locks_want_guess(const struct model_locks *locks)
{
    return locks->stage != MODEL_DONE && !model_locks_are_certain(locks);
}

/*
 * A wrong guess that was ambiguous stays. Another job that reads the model's own relation in the
 * same statement waits for that guess, and must not go on before this one has committed.
 */
bool model_locks_add(struct model_locks *locks, struct model_lock lock)
{
    const struct model_lock *same = model_locks_find(locks, lock.key);
    size_t kept = 0;

    for (const struct model_lock *old = locks->items; old < locks->items + locks->count; old++) {
        if (old != same && (lock.is_guess || !old->is_guess || old->is_ambiguous))
            locks->items[kept++] = *old;
    }
    locks->count = kept;
    if (!same && kept + lock.is_guess >= MODEL_LOCK_LIMIT)
        return false;
    locks->items[locks->count++] = lock;
    return true;
}

void model_locks_on_commit(struct model_locks *locks)
{
    for (size_t i = 0; i < locks->count; i++)
        locks->items[i].in_transaction = false;
    locks->committed_writes += locks->may_have_written;
    locks->may_have_written = false;
    if (locks->stage == MODEL_CLEANED_UP)
        *locks = (struct model_locks){.stage = MODEL_DONE};
}

void model_locks_end_if_written(struct model_locks *locks)
{
    if (locks->stage == MODEL_WRITTEN)
        *locks = (struct model_locks){.stage = MODEL_DONE};
}
