/* The locks that a connection is to keep for the model that it builds, and when it is done. */
#pragma once

#include "parser/statement.h"

/* One for the model's relation, and the rest for guesses at which relation that is. */
#define MODEL_LOCK_LIMIT 4

enum model_stage {
    MODEL_BUILDING,
    MODEL_WRITTEN,    /* it has no swap, so it is done at the next COMMIT statement or VACUUM */
    MODEL_SWAPPED,    /* it is done once the backup has been dropped */
    MODEL_CLEANED_UP, /* it is done when the transaction commits */
    MODEL_DONE,
};

struct model_lock {
    uint64_t key;
    bool is_guess;
    bool is_ambiguous;   /* its statement named the model in another schema too */
    bool reads_rows;     /* the snapshot has been checked for that */
    bool in_transaction; /* it was taken in this transaction, so it holds behind a pooler too */
};

/* The relay releases each lock that it has taken and that is no longer listed here. */
struct model_locks {
    struct model_lock items[MODEL_LOCK_LIMIT];
    size_t count;
    enum model_stage stage;
    uint64_t staged_at;    /* rows that were staged in a block are as old as its BEGIN */
    bool staging_is_stale; /* another job has built the model since then */

    /* Between the staging and the lock, a write to another table may consume rows, as of a queue.
     */
    bool may_have_written;     /* in this transaction */
    unsigned committed_writes; /* such transactions, less those that proved to have made none */
};

const struct model_lock *model_locks_find(const struct model_locks *locks, uint64_t key);

/* Whether the model's relation is known for certain. */
bool model_locks_are_certain(const struct model_locks *locks);

/* Whether a statement that only reads could still tell which relation the model is. */
bool model_locks_want_guess(const struct model_locks *locks);

/*
 * Lists the lock, or replaces the one with its key. A certain lock ends the guesses that it proves
 * wrong. Returns false if there is no room.
 */
bool model_locks_add(struct model_locks *locks, struct model_lock lock);

/* Call for any commit, also of an implicit transaction. */
void model_locks_on_commit(struct model_locks *locks);

/* Call for a COMMIT statement, and ahead of a VACUUM. Under autocommit dbt sends nothing else. */
void model_locks_end_if_written(struct model_locks *locks);
