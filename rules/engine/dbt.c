#include "rules/engine/dbt.h"

#include <ctype.h>
#include <stdlib.h>

/* dbt cuts a name so that it has this many characters with the suffix. */
#define POSTGRES_NAME_LENGTH 63
#define REDSHIFT_NAME_LENGTH 127

static bool ends_with(struct slice name, const char *suffix)
{
    size_t length = strlen(suffix);

    return name.length >= length && memcmp(name.data + name.length - length, suffix, length) == 0;
}

bool dbt_is_application_name(const char *name)
{
    return strncasecmp(name, "dbt", strlen("dbt")) == 0;
}

bool dbt_is_backup(const char *name)
{
    return ends_with(slice_of(name), DBT_BACKUP_SUFFIX);
}

bool dbt_is_tmp(const char *name)
{
    return ends_with(slice_of(name), DBT_TMP_SUFFIX);
}

/*
 * The suffix is followed by the time of day, in digits. A microbatch's start comes between them:
 * _2024, _202401, _20240131 or _20240131T23, for batches of a year, a month, a day or an hour.
 */
bool dbt_is_staging(const char *name)
{
    struct slice stem = slice_of(name);
    bool has_digit = false;

    while (stem.length && strchr("0123456789_Tt", name[stem.length - 1]))
        has_digit |= isdigit((unsigned char)name[--stem.length]) != 0;
    return has_digit && ends_with(stem, DBT_TMP_SUFFIX);
}

bool dbt_is_tmp_of(const struct dialect *dialect, const char *tmp, const char *name)
{
    size_t room = dialect->redshift ? REDSHIFT_NAME_LENGTH : POSTGRES_NAME_LENGTH;
    size_t stem = dialect_prefix_size(dialect, slice_of(name), room - strlen(DBT_TMP_SUFFIX));

    return strncmp(tmp, name, stem) == 0 && strcmp(tmp + stem, DBT_TMP_SUFFIX) == 0;
}

bool dbt_renames_to_backup(const struct statement *statement)
{
    return statement->kind == STATEMENT_RENAME && dbt_is_backup(statement->names[0]);
}

bool dbt_renames_from_tmp(const struct statement *statement)
{
    return statement->kind == STATEMENT_RENAME &&
           dbt_is_tmp_of(&statement->script->dialect, statement->tables[0].name,
                         statement->names[0]);
}

bool dbt_drops_backup(const struct statement *statement)
{
    return statement->kind == STATEMENT_DROP && statement->clauses & CLAUSE_CASCADE &&
           dbt_is_backup(statement->tables[0].name);
}

bool dbt_reads_staging(const struct statement *statement)
{
    bool staged = false;

    for (struct cursor cursor = statement_cursor(statement); !staged && !cursor_at_end(&cursor);) {
        char *name = cursor_take_identifier(&cursor);

        staged = name && dbt_is_staging(name);
        free(name);
    }
    return staged;
}

bool dbt_swaps_build(const struct memory *memory, const struct statement *rename)
{
    const struct statement *build = memory->statements[REMEMBERED_BUILD];

    if (!build || rename->kind != STATEMENT_RENAME)
        return false;
    if (dbt_renames_from_tmp(rename))
        return table_name_equals(rename->tables, build->tables);
    return dbt_renames_to_backup(rename) && table_name_same_schema(rename->tables, build->tables) &&
           dbt_is_tmp_of(&rename->script->dialect, build->tables[0].name, rename->tables[0].name);
}

bool dbt_awaits_swap(const struct memory *memory, const struct table_name *table)
{
    const struct statement *rename = memory->statements[REMEMBERED_SECOND_RENAME];

    return rename && table_name_same_schema(table, rename->tables) &&
           strcmp(table->name, rename->names[0]) == 0;
}

const struct table_name *dbt_current_name(const struct memory *memory,
                                          const struct table_name *table)
{
    return dbt_awaits_swap(memory, table) ? memory->statements[REMEMBERED_SECOND_RENAME]->tables
                                          : table;
}

bool dbt_may_be_model(const char *node)
{
    return !node || strncmp(node, "model.", strlen("model.")) == 0;
}

/* model.package.name, or model.package.name.v2 for the relation name_v2 */
char *dbt_default_relation(const char *node)
{
    const char *package = node ? strchr(node, '.') : NULL;
    const char *name = package ? strchr(package + 1, '.') : NULL;
    char *relation = name ? xstrdup(name + 1) : NULL;

    for (char *at = relation; at && *at; at++) {
        if (*at == '.')
            *at = '_';
    }
    return relation;
}

/* On these phrases dbt-redshift sends the statement again, and would then report success. */
char *dbt_reword_error(char *text)
{
    static const char *const rewordings[][2] = {
        {"does not exist", "is missing"},
        {"could not open relation with OID", "cannot open the relation with OID"},
        {"conflict with concurrent transaction", "a clash with another transaction"},
    };

    for (size_t i = 0; i < COUNT_OF(rewordings); i++) {
        struct buffer reworded = {0};

        buffer_add_replacing(&reworded, text, rewordings[i][0], rewordings[i][1]);
        free(text);
        text = buffer_take(&reworded);
    }
    return text;
}

void dbt_follow(struct memory *memory, const struct statement *statement)
{
    if (statement->kind == STATEMENT_CREATE && dbt_is_tmp(statement->tables[0].name) &&
        !memory_has_postponed(memory))
        statement_keep(&memory->statements[REMEMBERED_BUILD], statement);
    else if (dbt_renames_to_backup(statement) && dbt_swaps_build(memory, statement))
        memory->flags |= MEMORY_BACKUP_AWAITS_DROP;
    else if (dbt_drops_backup(statement))
        memory->flags &= ~(unsigned)MEMORY_BACKUP_AWAITS_DROP;
}
