/*
 * The plans for a run of statements, laid out as the steps that the server is to take. Whichever
 * protocol carries them, each statement ends in one CommandComplete, and counting those tells whose
 * a reply is.
 */
#pragma once

#include "rules/engine/planner.h"

/* The savepoint that lets actions be undone. */
#define GUARD "ddlgate"

enum step_kind {
    STEP_CLIENT,  /* the client's statement, or a run of them, as it was written */
    STEP_ACTION,  /* of a plan */
    STEP_GUARD,   /* sets or releases the savepoint that lets actions be undone */
    STEP_RECOVER, /* rolls back to that savepoint */
    STEP_FILLER,  /* has no effect that anyone wants to hear of */
};

struct step {
    enum step_kind kind;
    const char *sql; /* NULL for STEP_CLIENT */
    const struct action *action;
    struct planned *planned;
    bool undoable; /* if it fails, the plans can be made anew from its statement on */
    bool is_last;  /* of its statement */
};

struct steps_request {
    const struct statement *statements; /* NULL to carry out only what was postponed */
    size_t count;
    rule_set stood_back; /* from the first statement */
    bool proven;         /* the server is known to run our DO blocks */
    bool recovers;       /* an action has failed inside a guard, which must first be undone */
    bool restarts;       /* and the whole transaction with it, which holds nothing else */
};

struct steps {
    struct planned *plans;
    size_t plan_count;
    struct step *items;
    size_t count;
    size_t bytes;      /* charged to the budget */
    bool has_blocks;   /* in any plan, whenever they run */
    bool risks_blocks; /* one may be refused where that would fail the client's transaction */

    size_t current;
    size_t tags_seen; /* of the current step */
};

struct steps steps_plan(struct planner *planner, struct steps_request request);
void steps_free(struct steps *steps);

/* A DO block that does nothing. If the server runs it, it runs all of ours. */
const struct action *steps_probe(void);

/* The step that the server is taking, or NULL after the last. */
const struct step *steps_current(const struct steps *steps);

/* Counts one CommandComplete. Returns whether that ends the current step. */
bool steps_on_complete(struct steps *steps);
