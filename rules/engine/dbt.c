#include "rules/engine/dbt.h"

#include <ctype.h>
#include <stdlib.h>

/* dbt cuts a name so that it has this many characters with the suffix. */
#define POSTGRES_NAME_LENGTH 63
#define REDSHIFT_NAME_LENGTH 127

#define MD5_DIGITS 32

static bool ends_with(struct slice name, const char *suffix)
{
    size_t length = strlen(suffix);

    return name.length >= length && memcmp(name.data + name.length - length, suffix, length) == 0;
}

bool dbt_is_application_name(const char *name)
{
    return strncasecmp(name, "dbt", strlen("dbt")) == 0;
}

static bool targets_staging(const struct statement *statement, kind_set kinds)
{
    return statement_is(statement, kinds) && dbt_is_staging(statement->tables[0].name);
}

bool dbt_is_preliminary(const struct script *script, struct slice sql)
{
    static const char asks_for_pid[] = "select pg_backend_pid()";
    static const char lists_columns[] = "with bound_views as (";
    static const char describes_query[] = ") as __dbt_sbq";

    if (script_is_single(script) && script->statements->kind != STATEMENT_OTHER)
        return targets_staging(script->statements, KIND(CREATE) | KIND(WRITE));
    return (sql.length == strlen(asks_for_pid) &&
            memcmp(sql.data, asks_for_pid, sql.length) == 0) ||
           memmem(sql.data, sql.length, lists_columns, strlen(lists_columns)) ||
           memmem(sql.data, sql.length, describes_query, strlen(describes_query));
}

size_t dbt_name_limit(const struct dialect *dialect)
{
    return dialect->redshift ? REDSHIFT_NAME_LENGTH : POSTGRES_NAME_LENGTH;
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

bool dbt_creates_staging(const struct statement *statement)
{
    return targets_staging(statement, KIND(CREATE));
}

bool dbt_is_tmp_of(const struct dialect *dialect, const char *tmp, const char *name)
{
    size_t room = dbt_name_limit(dialect);
    size_t stem = dialect_prefix_size(dialect, slice_of(name), room - strlen(DBT_TMP_SUFFIX));

    return strncmp(tmp, name, stem) == 0 && strcmp(tmp + stem, DBT_TMP_SUFFIX) == 0;
}

char *dbt_uncut_name_of(const char *tmp)
{
    size_t length = strlen(tmp) - strlen(DBT_TMP_SUFFIX);
    bool uncut = dbt_is_tmp(tmp) && length + strlen(DBT_BACKUP_SUFFIX) <= POSTGRES_NAME_LENGTH;

    return uncut ? xstrndup(tmp, length) : NULL;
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

bool dbt_is_generated_index_name(const char *name)
{
    return strlen(name) == MD5_DIGITS && strspn(name, "0123456789abcdef") == MD5_DIGITS;
}

bool dbt_alters_indexes(const struct statement *statement, const struct table_name *view)
{
    if (!(statement->clauses & CLAUSE_IF_EXISTS))
        return false;
    if (statement->kind == STATEMENT_DROP_INDEX)
        return statement->table_count == 1 && table_name_same_schema(statement->tables, view);
    return statement->kind == STATEMENT_CREATE_INDEX && statement->name_count &&
           dbt_is_generated_index_name(statement->names[0]) &&
           table_name_equals(statement->tables, view);
}

static bool take_given_name(struct cursor *cursor, const char *name, const char *suffix)
{
    char *taken = cursor_take_identifier(cursor);
    bool same = taken && strncmp(taken, name, strlen(name)) == 0 &&
                strcmp(taken + strlen(name), suffix) == 0;

    free(taken);
    return same;
}

/* Takes the statement's first words, the table, and the words after that. */
static bool take_opening(struct cursor *cursor, const char *verb, const struct table_name *table,
                         const char *action)
{
    struct table_name taken = {};
    bool same = cursor_take(cursor, verb) && cursor_take_table(cursor, &taken, false) &&
                table_name_equals(&taken, table) && cursor_take(cursor, action);

    table_name_free(&taken);
    return same;
}

/* Leaves the cursor at the column's type. */
static bool take_interim_column(struct cursor *cursor, const struct statement *add)
{
    return take_opening(cursor, "alter table", add->tables, "add column") &&
           take_given_name(cursor, *dbt_widened_column(add), DBT_ALTER_SUFFIX);
}

static bool is_only_a_type(struct cursor cursor)
{
    static const char *const others[] = {
        ",",       "default",    "not",       "null",    "constraint",  "check", "unique",
        "primary", "references", "generated", "storage", "compression", NULL};

    while (!cursor_at_end(&cursor)) {
        if (cursor_take_any(&cursor, others) || !cursor_skip_item(&cursor))
            return false;
    }
    return true;
}

bool dbt_begins_widening(const struct statement *statement)
{
    const struct script *script = statement->script;

    if (statement != script->statements || script->count != 4 ||
        statement->kind != STATEMENT_ALTER_TABLE || statement[2].kind != STATEMENT_ALTER_TABLE ||
        statement[2].name_count != 1)
        return false;
    const char *column = *dbt_widened_column(statement);
    const struct table_name *table = statement->tables;
    struct cursor add = statement_cursor(statement);
    struct cursor copy = statement_cursor(statement + 1);
    struct cursor drop = statement_cursor(statement + 2);
    struct cursor rename = statement_cursor(statement + 3);

    return take_interim_column(&add, statement) && is_only_a_type(add) &&
           take_opening(&copy, "update", table, "set") &&
           take_given_name(&copy, column, DBT_ALTER_SUFFIX) && cursor_take(&copy, "=") &&
           take_given_name(&copy, column, "") && cursor_at_end(&copy) &&
           take_opening(&drop, "alter table", table, "drop column") &&
           take_given_name(&drop, column, "") && cursor_take(&drop, "cascade") &&
           cursor_at_end(&drop) && take_opening(&rename, "alter table", table, "rename column") &&
           take_given_name(&rename, column, DBT_ALTER_SUFFIX) && cursor_take(&rename, "to") &&
           take_given_name(&rename, column, "") && cursor_at_end(&rename);
}

char *const *dbt_widened_column(const struct statement *statement)
{
    return statement[2].names;
}

char *dbt_widened_type(const struct statement *statement)
{
    struct cursor cursor = statement_cursor(statement);

    take_interim_column(&cursor, statement);
    struct slice type =
        source_slice(cursor.source, (struct span){cursor.end_of_last, statement->span.end});
    return xstrndup(type.data, type.length);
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
        struct buffer reworded = {};

        buffer_add_replacing(&reworded, text, rewordings[i][0], rewordings[i][1]);
        free(text);
        text = buffer_take(&reworded);
    }
    return text;
}

struct slice dbt_staged_query(const struct statement *create)
{
    struct cursor cursor = statement_cursor(create);

    if (!cursor_take(&cursor, "create") || !cursor_skip_past(&cursor, "as"))
        return slice_of("");
    return source_slice(cursor.source, (struct span){cursor.end_of_last, create->span.end});
}

bool dbt_staging_is_empty(const struct memory *memory)
{
    const struct statement *create = memory->statements[REMEMBERED_STAGING_ROWS];

    return create && create->kind == STATEMENT_CREATE && create->clauses & CLAUSE_COLUMN_LIST &&
           !dbt_staged_query(create).length;
}

static bool is_first_fill(const struct memory *memory, const struct statement *statement)
{
    const struct cursor cursor = statement_cursor(statement);

    return dbt_staging_is_empty(memory) && cursor_sees(&cursor, "insert") &&
           table_name_equals(memory->statements[REMEMBERED_STAGING_ROWS]->tables,
                             statement->tables);
}

void dbt_follow(struct memory *memory, const struct statement *statement)
{
    if (statement->kind == STATEMENT_CREATE && dbt_is_tmp(statement->tables[0].name)) {
        statement_keep(&memory->statements[REMEMBERED_BUILD], statement);
        memory->shortcut = 0;
    } else if (dbt_creates_staging(statement)) {
        statement_keep(&memory->statements[REMEMBERED_STAGING], statement);
        statement_keep(&memory->statements[REMEMBERED_STAGING_ROWS], statement);
    } else if (targets_staging(statement, KIND(WRITE) | KIND(ALTER_TABLE))) {
        statement_keep(&memory->statements[REMEMBERED_STAGING_ROWS],
                       is_first_fill(memory, statement) ? statement : NULL);
    } else if (statement->kind == STATEMENT_WRITE && !dbt_staging_is_empty(memory)) {
        /* It may change what the staging query reads, as by deleting the rows from a queue. */
        statement_keep(&memory->statements[REMEMBERED_STAGING_ROWS], NULL);
    } else if (dbt_renames_to_backup(statement) && dbt_swaps_build(memory, statement)) {
        memory->flags |= MEMORY_BACKUP_AWAITS_DROP;
    } else if (dbt_drops_backup(statement)) {
        memory->flags &= ~(unsigned)MEMORY_BACKUP_AWAITS_DROP;
        memory->shortcut = 0;
    }
}
