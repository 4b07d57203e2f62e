/* The vocabulary that rules are written in, and that the relay carries out. */
#pragma once

#include "parser/script.h"
#include "rules/engine/lock_request.h"
#include "rules/engine/memory.h"
#include "rules/engine/retry.h"

/* How our SQL speaks to the relay. rules/sql/parts/frame.sql describes each. */
#define SQLSTATE_REPORT "DG001"
#define SQLSTATE_DECLINED "DG002"
#define SQLSTATE_REFUSED "DG003"
#define SQLSTATE_REMINDER "DG005"

/* By this notice a WHEN_BLOCKED action asks to be sent again, since it must not wait. */
#define SQLSTATE_STILL_BLOCKED "DG010"

/* By this error the model's lock says that another job has built it since it staged its rows. */
#define SQLSTATE_STALE_STAGING "DG011"

/* A set of rules: a bit for each index into RULES. */
typedef uint32_t rule_set;

/* In a set of rules that have stood back, this bit says that a shortcut has failed. */
#define SHORTCUTS ((rule_set)1 << 31)

/* When an action runs. Actions with the same value run in the order in which they were added. */
enum when {
    /* In the statement's transaction. */
    WHEN_EARLY,   /* as the statement arrives, even if the statement itself is postponed */
    WHEN_BEFORE,  /* directly ahead of the statement, whenever that runs */
    WHEN_INSTEAD, /* in the statement's place */
    WHEN_AFTER,
    WHEN_AT_COMMIT, /* ahead of a COMMIT, or after the last statement of an implicit transaction */

    /* Each in a transaction of its own, around a statement that is alone and takes a lock. */
    WHEN_SET_UP,   /* once the lock is held; a lock timeout here or in the statement is a miss */
    WHEN_CLEAN_UP, /* after the statement, however it ended */
    WHEN_BLOCKED,  /* after a miss, with the lock given up; the statement is then tried again */

    /* Later, as a statement of its own that goes through the rules like any other. */
    WHEN_TRANSACTION_ENDS,
    WHEN_CLIENT_LEAVES,
};

enum action_flag {
    ACTION_BLOCK = 1 << 0,        /* a DO block, which the server may be unable to run */
    ACTION_TENTATIVE = 1 << 1,    /* if it fails, it is undone and the rule stands back */
    ACTION_SPEAKS = 1 << 2,       /* its rows, notices and tag are the client's */
    ACTION_POSTPONED = 1 << 3,    /* the client's own statement, whose errors are the client's */
    ACTION_ACKNOWLEDGED = 1 << 4, /* deferred, and the client is told that it ran */
    ACTION_INVENTORY = 1 << 5,    /* it runs no user's code, so its reports to the audit are true */
    ACTION_RESTARTS = 1 << 6,     /* on 40001 the transaction, which is still empty, begins anew */
    ACTION_POLLS = 1 << 7,        /* on DG010 it is undone, and the relay polls by WHEN_BLOCKED */
    ACTION_SHORTCUT = 1 << 8,     /* tentative, but its rule then takes the long way */
};

/* What the relay must know about a statement that runs later. */
struct deferred_kind {
    const char *queued_event; /* these three are names of events, and may be NULL */
    const char *dropped_event;
    const char *failed_event;
    bool is_slow; /* it goes last, and counts as work that keeps a connection after its client */
    /* Whether running done makes running wanted pointless. May be NULL. */
    bool (*covers)(const struct statement *done, const struct statement *wanted);
    /* Whether a warning means that the statement did not do its work. May be NULL. */
    bool (*warning_is_failure)(const char *message, const char *routine);
    /* The error for a client that was told that the statement ran. The caller frees it. */
    char *(*failure_text)(const char *redacted, const char *cause);
};

struct action {
    enum when when;
    unsigned flags;
    char *sql; /* one statement; a deferred action may have NULL, to run its subject */
    unsigned rule;
    const struct statement *subject; /* the client's statement that the action serves */
    const struct deferred_kind *deferred;
    /* Gets the first value of a row that the action returns, and the memory to be adopted. */
    void (*on_value)(struct memory *memory, struct slice value);
};

#define PLAN_RETRY_LIMIT 4

/* What to do about one statement. Zeroed means: forward it. */
struct plan {
    struct action *actions;
    size_t count;
    struct lock_request lock; /* held while the statement runs, or until the model is done */
    const struct retry *retries[PLAN_RETRY_LIMIT];
    const char *tag; /* if set, the statement is not run now, and is completed with this tag */
    bool postponed;  /* the statement is carried out ahead of a later one */

    /* In notices that reach the client, alias is replaced by name. Both are borrowed. */
    const char *alias;
    const char *name;

    bool begins_swap; /* some rule has added the block that several share */
    rule_set rules;   /* that acted */

    /* What a new action is credited to. */
    unsigned current_rule;
    const struct statement *subject;
};

/* Takes over sql. The result is valid until the next addition. */
struct action *plan_add(struct plan *plan, enum when when, char *sql, unsigned flags);
void plan_add_retry(struct plan *plan, const struct retry *retry);

/* Takes over the request. */
void plan_take_lock(struct plan *plan, struct lock_request request);
void plan_answer(struct plan *plan, const char *tag);

/* Notes that the current rule has acted. The functions above do so themselves. */
void plan_credit_rule(struct plan *plan);

/* The first action at that time, or NULL. */
const struct action *plan_find(const struct plan *plan, enum when when);

/* Whether the client's statement is sent as it was written. */
bool plan_sends_statement(const struct plan *plan);
void plan_free(struct plan *plan);
