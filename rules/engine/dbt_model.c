#include "rules/engine/dbt_model.h"

#include "rules/engine/dbt.h"
#include "rules/engine/lock_request.h"

#include <ctype.h>
#include <stdlib.h>

/* What is known of the model's name before its schema is. */
struct likely_name {
    char *text; /* NULL if nothing is */
    bool is_cut;
};

static bool node_is(const char *node, const char *prefix)
{
    return node && strncmp(node, prefix, strlen(prefix)) == 0;
}

static bool builds_relation(const char *node)
{
    return dbt_may_be_model(node) || node_is(node, "snapshot.") || node_is(node, "seed.");
}

bool dbt_drops_seed(const char *node, const struct statement *statement)
{
    return node_is(node, "seed.") && statement->kind == STATEMENT_DROP &&
           statement->relation == RELATION_TABLE && statement->clauses & CLAUSE_IF_EXISTS &&
           statement->clauses & CLAUSE_CASCADE && !dbt_is_backup(statement->tables[0].name);
}

/* Cuts off the last __dbt_ and all that follows it. */
static char *without_suffix(const char *name)
{
    const char *suffix = strstr(name, "__dbt_");

    for (const char *next = suffix; next; next = strstr(next + 1, "__dbt_"))
        suffix = next;
    return xstrndup(name, suffix ? (size_t)(suffix - name) : strlen(name));
}

static bool is_scratch(const char *name)
{
    return dbt_is_tmp(name) || dbt_is_backup(name);
}

static struct likely_name likely_name(const struct statement *staging, const char *node)
{
    if (!staging)
        return (struct likely_name){builds_relation(node) ? dbt_default_relation(node) : NULL, 0};
    const struct dialect *dialect = &staging->script->dialect;
    const char *name = staging->tables[0].name;

    return (struct likely_name){without_suffix(name),
                                dialect_count_characters(dialect, slice_of(name)) >=
                                    dbt_name_limit(dialect)};
}

static bool is_likely(struct likely_name likely, const char *name)
{
    size_t length = likely.text ? strlen(likely.text) : 0;

    return length && strncasecmp(name, likely.text, length) == 0 &&
           (likely.is_cut || !name[length]);
}

/* dbt renders each relation as database.schema.name. */
static bool is_rendered(const struct table_name *table)
{
    bool quoted = false;
    unsigned dots = 0;

    for (const char *at = table->spelled; at && *at; at++) {
        quoted ^= *at == '"';
        dots += !quoted && *at == '.';
    }
    return dots == 2;
}

static bool name_model(struct dbt_model *model, const char *schema, const char *name)
{
    model->is_ambiguous |= model->schema && strcmp(model->schema, schema) != 0;
    dbt_model_free(model);
    model->schema = xstrdup(schema);
    model->name = is_scratch(name) ? without_suffix(name) : xstrdup(name);
    return true;
}

/* Takes column = 'text' if that is next, and then replaces *text. */
static bool take_comparison(struct cursor *cursor, const char *words, char **text)
{
    if (!cursor_take(cursor, words))
        return false;
    free(*text);
    *text = cursor_take_plain_string(cursor);
    return true;
}

/* Finds the relation among those that the statement names, or whose columns it lists. */
static bool find_mention(const struct statement *statement, struct likely_name likely,
                         struct dbt_model *model)
{
    char *listed_name = NULL;
    char *listed_schema = NULL;
    struct table_name table;

    for (struct cursor cursor = statement_cursor(statement); !cursor_at_end(&cursor);) {
        if (take_comparison(&cursor, "table_name =", &listed_name) ||
            take_comparison(&cursor, "table_schema =", &listed_schema) ||
            !cursor_take_table(&cursor, &table, false))
            continue;
        if (is_likely(likely, table.name) && is_rendered(&table))
            name_model(model, table.schema, table.name);
        table_name_free(&table);
    }
    if (!model->name && listed_name && listed_schema && is_likely(likely, listed_name))
        name_model(model, listed_schema, listed_name);
    free(listed_name);
    free(listed_schema);
    return model->name != NULL;
}

static bool is_truncate(const struct statement *statement)
{
    const struct cursor cursor = statement_cursor(statement);

    return cursor_sees(&cursor, "truncate");
}

bool dbt_resets_seed(const char *node, const struct statement *statement)
{
    bool creates = statement->kind == STATEMENT_CREATE && statement->clauses == CLAUSE_COLUMN_LIST;

    if (!node_is(node, "seed.") || !(creates || is_truncate(statement)))
        return false;
    struct likely_name likely = likely_name(NULL, node);
    bool is_own = is_rendered(statement->tables) && is_likely(likely, statement->tables[0].name);

    free(likely.text);
    return is_own;
}

bool dbt_drops_own_seed(const struct memory *memory, const char *node,
                        const struct statement *statement)
{
    if (!dbt_drops_seed(node, statement))
        return false;
    struct likely_name likely = likely_name(NULL, node);
    bool is_own = is_likely(likely, statement->tables[0].name) ||
                  (is_rendered(statement->tables) && !(memory->flags & MEMORY_SEED_RESET));

    free(likely.text);
    return is_own;
}

/* A first build, a seed and a materialized view work on the relation's own name, or its alias. */
static bool replaces_rows(const struct statement *statement, struct likely_name likely)
{
    const struct table_name *table = statement->tables;
    /* Hooks share such a table between models. */
    bool is_shared = statement->kind == STATEMENT_CREATE && statement->relation == RELATION_TABLE &&
                     statement->clauses & CLAUSE_IF_EXISTS;

    return (statement_is(statement, KIND(CREATE) | KIND(DROP)) || is_truncate(statement)) &&
           !is_shared && (is_rendered(table) || is_likely(likely, table->name));
}

static bool find_target(const struct statement *statement, bool has_staging,
                        struct likely_name likely, struct dbt_model *model)
{
    const struct table_name *table = statement->tables;

    if (replaces_rows(statement, likely)) {
        model->may_be_absent = true;
        model->is_written = statement->kind != STATEMENT_DROP;
    } else if (is_likely(likely, table->name)) {
        model->is_written = statement->kind == STATEMENT_WRITE;
        model->is_guess = !model->is_written || !has_staging || !dbt_reads_staging(statement);
        model->reads_rows = has_staging;
    } else {
        return false;
    }
    return name_model(model, table->schema, table->name);
}

bool dbt_model_of(const struct memory *memory, const char *node, const struct statement *statement,
                  struct dbt_model *model)
{
    const struct table_name *table = statement->tables;
    const struct statement *staging =
        dbt_creates_staging(statement) ? statement : memory->statements[REMEMBERED_STAGING];
    bool has_target = statement->table_count && table->schema && statement != staging;

    *model = (struct dbt_model){};
    if (has_target && statement_is(statement, KIND(CREATE) | KIND(DROP)) &&
        is_scratch(table->name)) {
        model->may_be_absent = true;
        return name_model(model, table->schema, table->name);
    }
    /* dbt lists only a materialized view's indexes, and then refreshes or alters that view. */
    if (has_target && statement->kind == STATEMENT_LIST_INDEXES && dbt_may_be_model(node))
        return name_model(model, table->schema, table->name);
    if (model_locks_are_certain(&memory->model) ||
        (memory->model.stage == MODEL_DONE && node && statement != staging) ||
        !(builds_relation(node) || node_is(node, "test.")))
        return false;

    struct likely_name likely = likely_name(staging, node);
    model->is_guess = true;
    bool found = has_target && find_target(statement, staging != NULL, likely, model);
    if (!found && likely.text) {
        model->reads_rows = staging != NULL;
        found = find_mention(statement, likely, model);
    }
    free(likely.text);
    return found;
}

void dbt_model_free(struct dbt_model *model)
{
    free(model->schema);
    free(model->name);
}

void dbt_model_name_range(const struct statement *staging, char *range[2])
{
    struct likely_name likely = likely_name(staging, NULL);

    range[0] = likely.text;
    range[1] = xformat("%s%s", likely.text, likely.is_cut ? "~" : "");
}

/* Whether the statement has a WITH query that changes rows. */
static bool has_nested_write(const struct statement *statement)
{
    static const char *const writes[] = {"( insert into", "( update", "( delete from",
                                         "( merge into", NULL};

    for (struct cursor at = statement_cursor(statement); !cursor_at_end(&at); cursor_skip(&at)) {
        if (cursor_take_any(&at, writes))
            return true;
    }
    return false;
}

char *dbt_refill_staging(const struct memory *memory)
{
    const struct statement *fill = memory->statements[REMEMBERED_STAGING_ROWS];

    if (!fill || fill->clauses & CLAUSE_PARAMETER || has_nested_write(fill))
        return NULL;
    if (fill->kind == STATEMENT_WRITE)
        return statement_text(fill);
    struct slice query = dbt_staged_query(fill);

    return query.length ? xformat("INSERT INTO %s %.*s", fill->tables[0].spelled, (int)query.length,
                                  query.data)
                        : NULL;
}

bool dbt_model_may_be_affected(const struct memory *memory, const char *node, struct slice text)
{
    if (!model_locks_want_guess(&memory->model))
        return false;
    if (memory->statements[REMEMBERED_STAGING])
        return true;
    struct likely_name likely = likely_name(NULL, node);
    size_t length = likely.text ? strlen(likely.text) : 0;
    const char *end = text.data + text.length;
    bool named = false;

    for (const char *at = text.data;
         length && !named && (at = memmem(at, (size_t)(end - at), likely.text, length)); at++)
        named = at > text.data && strchr("\"'", at[-1]) && at[length] == at[-1];
    free(likely.text);
    return named;
}

char *dbt_model_stem(const struct dialect *dialect, const char *name)
{
    char *stem = is_scratch(name) ? without_suffix(name) : xstrdup(name);
    size_t room = dbt_name_limit(dialect) - strlen(DBT_BACKUP_SUFFIX);

    stem[dialect_prefix_size(dialect, slice_of(stem), room)] = '\0';
    return stem;
}

uint64_t dbt_model_key(const struct dialect *dialect, const char *schema, const char *name)
{
    char *stem = dbt_model_stem(dialect, name);
    /* The server cuts a name to as many bytes as dbt allows it characters. */
    char *text = xformat("%zu %s.%.*s", strlen(schema), schema, (int)dbt_name_limit(dialect), stem);

    for (char *at = text; dialect->redshift && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    uint64_t key = lock_key_hash(0, slice_of(text));

    free(text);
    free(stem);
    return key >> 1; /* so that it is a bigint as it stands */
}

bool dbt_model_is_locked(const struct memory *memory, const struct dialect *dialect,
                         const struct table_name *table)
{
    return table->schema &&
           model_locks_find(&memory->model, dbt_model_key(dialect, table->schema, table->name));
}
