/* Plans statements in order, following what each will do to the transaction and to the memory. */
#pragma once

#include "rules/engine/rule.h"

struct planner {
    const struct session_facts *facts;
    struct memory memory; /* the planner's own copy */
    bool in_block;
    bool failed;
    bool executed; /* the implicit transaction already holds work */
    bool has_savepoints;
};

struct planned {
    const struct statement *statement; /* NULL if only postponed statements are carried out */
    struct plan plan;
    enum position position;
    struct memory memory; /* once the statement has succeeded */
};

/* The kinds of statement that need a plan, whatever the memory holds. */
kind_set planner_wanted_kinds(const struct session_facts *facts);

/* The kinds that also need one in a text of dbt's that may name the model. */
kind_set planner_naming_kinds(const struct session_facts *facts);

/*
 * is_last says that an implicit transaction would end with the statement. The rules in stood_back
 * are passed over. The statements in the result's actions last as long as the memory that the
 * planner started with, or as the statement's own script.
 */
struct planned planner_plan(struct planner *planner, const struct statement *statement,
                            bool is_last, rule_set stood_back);

/* Plans the postponed statements alone, ahead of a request that cannot carry them. */
struct planned planner_carry_out(struct planner *planner, rule_set stood_back);

void planned_free(struct planned *planned);
