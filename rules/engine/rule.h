/* What a rule is, and all that it may look at. */
#pragma once

#include "rules/engine/loss.h"
#include "rules/engine/memory.h"
#include "rules/engine/plan.h"

struct rule_settings {
    rule_set disabled;
    loss_set allowed_losses;
    bool vacuum_in_background;
    bool vacuum_incremental;
    uint64_t build_wait_limit_ms; /* 0 for none */
};

struct session_facts {
    const struct rule_settings *settings;
    const struct dialect *dialect;
    const char *node; /* may be NULL */
    uint32_t pid;     /* as the start-up gave it; behind a pooler, not the backend's */
    uint64_t now_ms;
    uint64_t begun_at; /* the time of the BEGIN, or outside a block the present, in nanoseconds */
    bool dbt;
    bool runs_blocks; /* the server is not known to refuse our DO blocks */
    bool can_resend;  /* outside a block, the relay may end the batch and send the statement anew */
    bool can_clean_up; /* it may also end the batch after the statement */
    bool can_restart;  /* the transaction is empty, so it may begin anew for a fresh snapshot */
    bool can_defer;
    bool can_linger;  /* the connection may be kept for slow work after its client has left */
    bool is_deferred; /* the statement is a deferred one, and no client sent it now */

    /* For a statement that takes a lock. */
    unsigned misses;
    uint64_t blocked_ms;   /* since the first miss */
    uint64_t wasted_ms;    /* how long the latest attempt that missed had run */
    uint64_t time_left_ms; /* until the wait limit; 0 for none */

    /* The statement whose model's lock was busy, and what our SQL last said of that wait. */
    const struct statement *waiter;
    const char *wait_state;
};

/* Where a statement stands in its transaction. */
enum position {
    POSITION_ALONE,          /* it is the whole of an implicit transaction */
    POSITION_IMPLICIT_FIRST, /* it opens an implicit transaction that has more statements */
    POSITION_IMPLICIT_LATER, /* a failure of ours here could not be undone by itself */
    POSITION_IN_BLOCK,       /* after BEGIN */
};

struct rule_input {
    const struct statement *statement;
    const struct session_facts *facts;
    struct memory *memory; /* which the rule may change */
    enum position position;
    bool has_savepoints;
    bool shortcut_failed;
    rule_set active; /* the rules that apply to this client and have not stood back */

    /* For a postponed statement that is now carried out: the statement that could not wait. */
    const struct statement *forced_by;
    bool is_carried_out;
};

struct rule {
    const char *name;
    kind_set kinds;
    kind_set naming_kinds;   /* wanted too, but only of a text that may name the model */
    unsigned sees_all_while; /* memory flags under which it is applied to every kind */
    bool only_dbt;           /* it changes what the server would have answered */
    bool only_postgres;
    bool needs_blocks;
    bool skips_short_way; /* it has nothing to do in a swap that takes the short way, */
    unsigned unless_seen; /* unless the sighting has one of these bits */

    /* Each may be NULL. */
    bool (*is_enabled)(const struct rule_settings *settings);
    void (*apply)(const struct rule_input *input, struct plan *plan);
    /* Called after apply, for any statement that is about to commit. */
    void (*at_commit)(const struct rule_input *input, struct plan *plan);
    /* Whether the rule can serve the statement while the postponed ones go on waiting. */
    bool (*spares_postponed)(const struct rule_input *input);
};

/* In the order in which they are applied. Ends with NULL. */
extern const struct rule *const RULES[];

/* The index into RULES of a rule that exists. */
static inline unsigned rule_index(const char *name)
{
    unsigned index = 0;

    while (strcmp(RULES[index]->name, name) != 0)
        index++;
    return index;
}

static inline bool rule_is_active(const struct rule_input *input, const char *name)
{
    return input->active >> rule_index(name) & 1;
}

/* Whether a tentative action could be undone here. */
static inline bool rule_may_try(const struct rule_input *input)
{
    return input->position == POSITION_IN_BLOCK ||
           (input->position != POSITION_IMPLICIT_LATER && input->facts->can_resend);
}

static inline const struct statement *rule_recall(const struct rule_input *input,
                                                  enum remembered which)
{
    return input->memory->statements[which];
}

static inline void rule_remember(const struct rule_input *input, enum remembered which,
                                 const struct statement *statement)
{
    statement_keep(&input->memory->statements[which], statement);
}
