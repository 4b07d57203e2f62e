#include "rules/engine/shortcut.h"

#include "rules/engine/dbt.h"
#include "rules/sql_texts.h"

#include <stdlib.h>

/* After a longer build the relation may have changed, and the long way adds little. */
#define SIGHTING_LIFETIME_MS 1000

bool shortcut_is_open(const struct rule_input *input)
{
    return !input->shortcut_failed && rule_may_try(input);
}

struct action *shortcut_try(const struct rule_input *input, struct plan *plan, enum when when,
                            const char *template, struct arguments arguments)
{
    struct action *action = template_try(input, plan, when, template, arguments);

    action->flags |= ACTION_SHORTCUT;
    return action;
}

static void note_sighting(struct memory *memory, struct slice value)
{
    char *text = xstrndup(value.data, value.length);

    memory->sighting = (unsigned)strtoul(text, NULL, 10);
    free(text);
}

void shortcut_look(const struct rule_input *input, struct plan *plan)
{
    const struct statement *create = input->statement;
    const struct table_name *tmp = create->tables;
    char *name = dbt_uncut_name_of(tmp->name);

    if (name && tmp->schema && !create->clauses && script_is_single(create->script) &&
        rule_may_try(input) && rule_is_active(input, "swap-lock")) {
        char *backup = xformat("%s" DBT_BACKUP_SUFFIX, name);
        char *names[] = {table_name_sibling(tmp, name), table_name_sibling(tmp, backup)};
        char *sql =
            template_fill(SQL_LOOK_AT_TARGET, input->facts->dialect, ARGUMENTS(names[0], names[1]));

        plan_add(plan, WHEN_BEFORE, sql, ACTION_TENTATIVE)->on_value = note_sighting;
        input->memory->sighted_at_ms = input->facts->now_ms;
        free(names[0]);
        free(names[1]);
        free(backup);
    }
    free(name);
}

/* dbt builds the indexes of its own config ahead of the renames. */
void shortcut_follow(const struct rule_input *input)
{
    const struct statement *statement = input->statement;

    if (statement->kind != STATEMENT_CREATE_INDEX || !statement->name_count ||
        !dbt_is_generated_index_name(statement->names[0]))
        input->memory->sighting = 0;
}

static bool is_usual_backup(const struct statement *rename)
{
    const char *name = rename->tables[0].name;

    return strncmp(rename->names[0], name, strlen(name)) == 0 &&
           strcmp(rename->names[0] + strlen(name), DBT_BACKUP_SUFFIX) == 0;
}

bool shortcut_take(const struct rule_input *input)
{
    const struct statement *rename = input->statement;
    struct memory *memory = input->memory;
    bool absent = memory->sighting == SEEN_NOTHING;

    if (!memory->sighting || input->shortcut_failed || rename->relation != RELATION_TABLE ||
        input->facts->now_ms - memory->sighted_at_ms > SIGHTING_LIFETIME_MS ||
        !(absent ? dbt_renames_from_tmp(rename) : is_usual_backup(rename)))
        return false;
    memory->shortcut = memory->sighting;
    return true;
}

bool shortcut_covers(const struct rule_input *input)
{
    const struct statement *statement = input->statement;
    const struct statement *build = rule_recall(input, REMEMBERED_BUILD);

    if (!input->memory->shortcut || !build)
        return false;
    if (!dbt_drops_backup(statement))
        return dbt_swaps_build(input->memory, statement);

    const char *tmp = build->tables[0].name;
    size_t stem = strlen(tmp) - strlen(DBT_TMP_SUFFIX);
    return shortcut_is_open(input) && table_name_same_schema(statement->tables, build->tables) &&
           strncmp(statement->tables[0].name, tmp, stem) == 0 &&
           strcmp(statement->tables[0].name + stem, DBT_BACKUP_SUFFIX) == 0;
}

bool shortcut_skips(const struct rule_input *input, const struct rule *rule)
{
    return rule->skips_short_way && !(input->memory->shortcut & rule->unless_seen) &&
           shortcut_covers(input);
}

/* Ahead of a GRANT on schemas, catalog-races takes the swap's locks in an order of its own. */
bool shortcut_may_finish(const struct rule_input *later)
{
    return shortcut_is_open(later) &&
           !(later->statement && statement_grants_on_schemas(later->statement));
}
