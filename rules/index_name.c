/* Reports a CREATE INDEX IF NOT EXISTS that does nothing because something else has the name. */
#include "rules/engine/dbt.h"
#include "rules/engine/template.h"
#include "rules/rules.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

static const struct deferred_kind CHECK = {.failed_event = "check_skipped"};

/* The method, the columns and all that follows them. */
static char *text_after_table(const struct statement *statement)
{
    const struct source *source = &statement->script->source;
    struct span rest = {statement->tables[0].span.end, statement->span.end};
    struct slice text = source_slice(source, rest);

    return xstrndup(text.data, text.length);
}

static struct action *add_check(const struct rule_input *input, struct plan *plan, enum when when)
{
    const struct statement *statement = input->statement;
    const struct table_name *table = dbt_current_name(input->memory, statement->tables);
    char *rest = text_after_table(statement);
    char *name = table->schema ? table_name_sibling(table, statement->names[0]) : NULL;
    struct action *action = template_add(
        input, plan, when, SQL_TRY_INDEX_NAME,
        ARGUMENTS(table->spelled, statement->names[0],
                  argument_of_bool(statement->clauses & CLAUSE_UNIQUE), rest,
                  argument_of_bool(loss_set_has(input->facts->settings->allowed_losses, "index")),
                  table == statement->tables ? NULL : statement->tables[0].spelled, name));

    free(rest);
    free(name);
    return action;
}

static void apply(const struct rule_input *input, struct plan *plan)
{
    const struct statement *statement = input->statement;

    if (!(statement->clauses & CLAUSE_IF_EXISTS) || !statement->name_count ||
        dbt_is_generated_index_name(statement->names[0]))
        return;
    /* A concurrent build shares its transaction with nothing. */
    if (statement->kind == STATEMENT_CREATE_INDEX)
        add_check(input, plan, WHEN_BEFORE);
    else if (input->facts->can_defer)
        add_check(input, plan, WHEN_TRANSACTION_ENDS)->deferred = &CHECK;
}

const struct rule RULE_INDEX_NAME = {
    .name = "index-name",
    .kinds = KIND(CREATE_INDEX) | KIND(CREATE_INDEX_CONCURRENTLY),
    .only_dbt = true,
    .only_postgres = true,
    .needs_blocks = true,
    .apply = apply,
};
