/* Turns a statement, and what is known of its connection, into a plan. */
#pragma once

#include "rules/plan.h"

struct rule_settings {
    unsigned disabled; /* a bit for each index into RULES */
    bool vacuum_in_background;
    bool vacuum_incremental;
};

struct situation {
    const struct rule_settings *settings;
    const char *node; /* may be NULL */
    bool dbt;
    bool in_transaction; /* earlier work on the connection is not yet committed */
    bool has_plpgsql;
    bool can_owe;
    bool can_linger; /* the connection may be kept for a VACUUM */
};

/* Everything that a rule may look at. */
struct occasion {
    const struct script *script;
    const struct statement *statement;
    const struct situation *situation;
    bool alone; /* nothing shares the statement's transaction so far */
};

struct rule {
    const char *name;
    enum statement_kind kind;
    bool only_dbt; /* it changes what the server would have answered */
    bool only_postgres;
    bool needs_plpgsql;
    /* Adds to the plan, and returns whether it did. */
    bool (*apply)(const struct occasion *occasion, struct plan *plan);
};

/* In the order that they are applied. Ends with NULL. */
extern const struct rule *const RULES[];

/* Returns a row if the role may run the DO blocks that rules inject. */
extern const char RULES_PLPGSQL_PROBE[];

struct plan rules_plan(const struct script *script, const struct statement *statement,
                       const struct situation *situation);
