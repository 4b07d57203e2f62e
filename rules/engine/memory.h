/*
 * What rules remember of a connection from one statement to the next. Each plan is made on a copy,
 * which the relay adopts when the server has confirmed the statement.
 *
 * A savepoint's rollback does not restore it. So nothing is postponed once a transaction has
 * savepoints, and all else here is a hint that our SQL checks against the catalog.
 */
#pragma once

#include "parser/script.h"
#include "rules/engine/model_locks.h"

/* Each holds a reference, or is NULL. */
enum remembered {
    REMEMBERED_BUILD,         /* the CREATE of x__dbt_tmp */
    REMEMBERED_SEED_DROP,     /* postponed: the DROP of a seed, under autocommit */
    REMEMBERED_FIRST_RENAME,  /* postponed: x to x__dbt_backup */
    REMEMBERED_SECOND_RENAME, /* postponed: x__dbt_tmp to x */
    REMEMBERED_UNANALYZED,    /* the CREATE of a table that has no statistics yet */
    REMEMBERED_INDEX_LISTING, /* dbt's query for the indexes of a materialized view */
    REMEMBERED_STAGING,       /* the CREATE of a staging table */
    REMEMBERED_STAGING_ROWS,  /* the one statement that gave it its rows, unless it has changed */
    REMEMBERED_SECURED_SEED,  /* the DROP of a seed that gets its row security before its rows */
    REMEMBERED_COUNT,
};

enum memory_flag {
    /* These end with the transaction. */
    MEMORY_POSTPONED_IN_BLOCK = 1 << 0, /* the postponed statements' early actions have run */
    MEMORY_LOCKED_OUT_READERS = 1 << 1,
    MEMORY_SWAP_UNFINISHED = 1 << 2, /* our SQL has noted views or policies for the commit */
    MEMORY_ROW_SECURITY_DISABLED = 1 << 3,
    MEMORY_ROW_SECURITY_UNFORCED = 1 << 4,
    MEMORY_WIDENED = 1 << 10,     /* the rest of the message has nothing left to do */
    MEMORY_REFRESH_DUE = 1 << 11, /* dbt has altered the listed indexes, and not refreshed */
    MEMORY_BUILD_MARKED = 1 << 15,

    /* These outlast a commit, and end with the node. */
    MEMORY_BACKUP_AWAITS_DROP = 1 << 5,
    MEMORY_SEED_RESET = 1 << 6,       /* the seed has been created or emptied */
    MEMORY_FORCE_IS_CARRIED = 1 << 7, /* no hook can have said FORCE of the secured seed */
};

/* What was seen of the relation that a build will replace. shortcut.h tells how it is used. */
enum sighting {
    SEEN_NOTHING = 1 << 0,
    SEEN_TABLE = 1 << 1,
    SEEN_VIEW = 1 << 2,
    SEEN_INDEXES = 1 << 3,
    SEEN_GRANTS = 1 << 4,
};

struct memory {
    const struct statement *statements[REMEMBERED_COUNT];
    unsigned flags;
    unsigned sighting; /* or 0; it holds only for a rename that follows the build */
    unsigned shortcut; /* the sighting that the current swap relies on, or 0 */
    uint64_t sighted_at_ms;
    struct model_locks model;
    char *marks; /* what note_marks.sql and check_staging.sql have found, or NULL; owned */
};

/* Makes *to the same as *from. */
void memory_assign(struct memory *to, const struct memory *from);
void memory_free(struct memory *memory);

/* Takes over marks, which may be NULL. */
void memory_set_marks(struct memory *memory, char *marks);

void memory_on_commit(struct memory *memory);
void memory_on_rollback(struct memory *memory);

/* A transaction has failed, but its statement is tried again, so the model's build goes on. */
void memory_restore_model(struct memory *memory, const struct memory *before);

/* dbt has gone on to another node on the same connection. */
void memory_on_new_node(struct memory *memory);

/* A statement runs that may have done anything, as a DO block or a function can. */
static inline void memory_on_unknown_statement(struct memory *memory)
{
    memory->flags &= ~(unsigned)MEMORY_FORCE_IS_CARRIED;
}

bool memory_has_postponed(const struct memory *memory);
void memory_forget_postponed(struct memory *memory);

/* Outside a block, the kinds of statement whose transaction the postponed ones may share. */
kind_set memory_partners_of_postponed(const struct memory *memory);

/* Whether statements of any kind may now need a plan. */
bool memory_watches_every_statement(const struct memory *memory);
