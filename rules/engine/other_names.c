#include "rules/engine/other_names.h"

#include "rules/engine/dbt.h"

#include <stdlib.h>
#include <sys/param.h>

/* A name can cost 100 KB of memory, so the statements of one message share this many. */
#define NAME_LIMIT 128

/* Adds a name in the schema of the table. */
static struct other_name *add(struct other_names *names, const struct table_name *table,
                              const char *name)
{
    names->items = xgrow(names->items, names->count, sizeof(*names->items));
    names->items[names->count] = (struct other_name){.spelled = table_name_sibling(table, name)};
    return &names->items[names->count++];
}

static void add_created(struct other_names *names, const struct table_name *table, const char *name)
{
    add(names, table, name)->in_current_schema = !table->schema;
}

static void add_index(struct other_names *names, const struct table_name *table, const char *name)
{
    if (!dbt_is_generated_index_name(name))
        add(names, table, name)->neighbour = table->schema ? NULL : table->spelled;
}

static void add_dropped(struct other_names *names, const struct statement *drop)
{
    for (const struct table_name *table = drop->tables; table < drop->tables + drop->table_count;
         table++) {
        if (drop->clauses & CLAUSE_IF_EXISTS && !dbt_is_generated_index_name(table->name))
            add(names, table, table->name);
    }
}

static void add_moved(struct other_names *names, const struct table_name *table, char *schema)
{
    add(names, &(struct table_name){.schema = schema}, table->name);
}

static void add_of_alter_table(struct other_names *names, const struct statement *alter)
{
    static const char *const indexed[] = {"primary", "unique", "exclude", NULL};

    for (struct cursor cursor = statement_cursor(alter); !cursor_at_end(&cursor);) {
        bool moves = cursor_take(&cursor, "set schema");
        bool constrains = cursor_take(&cursor, "constraint");
        char *name = cursor_take_identifier(&cursor);

        if (name && moves)
            add_moved(names, alter->tables, name);
        else if (name && constrains && cursor_take_any(&cursor, indexed))
            add_index(names, alter->tables, name);
        free(name);
    }
}

static void add_of_other_object(struct other_names *names, const struct statement *statement)
{
    const struct table_name *object = statement->tables;

    if (statement->clauses & CLAUSE_SET_SCHEMA)
        add_moved(names, object, statement->names[0]);
    else if (statement->name_count)
        add_created(names, object, statement->names[0]);
    else if (statement->clauses & CLAUSE_IF_EXISTS)
        add_dropped(names, statement);
    else
        add_created(names, object, object->name);
}

static size_t share_of(const struct statement *statement)
{
    const struct script *script = statement->script;

    return statement - script->statements < NAME_LIMIT ? MAX(NAME_LIMIT / script->count, 1) : 0;
}

static void keep_first(struct other_names *names, size_t count)
{
    while (names->count > count)
        free(names->items[--names->count].spelled);
}

struct other_names other_names_of(const struct statement *statement)
{
    const struct table_name *table = statement->tables;
    struct other_names names = {};

    if (statement->kind == STATEMENT_USE_NAME) {
        add_of_other_object(&names, statement);
    } else if (statement->kind == STATEMENT_DEFINE && strcmp(*statement->names, "relation") == 0) {
        add_created(&names, table, table->name);
    } else if (statement->kind == STATEMENT_ALTER_TABLE) {
        add_of_alter_table(&names, statement);
    } else if (statement->kind == STATEMENT_DROP_INDEX) {
        add_dropped(&names, statement);
    } else if (statement->kind == STATEMENT_CREATE_INDEX && statement->name_count) {
        add_index(&names, table, statement->names[0]);
    } else if (statement->kind == STATEMENT_CREATE && !(statement->clauses & CLAUSE_TEMPORARY)) {
        for (size_t i = 0; i < statement->name_count; i++)
            add_created(&names, table, statement->names[i]);
    }
    keep_first(&names, share_of(statement));
    return names;
}

void other_names_free(struct other_names *names)
{
    keep_first(names, 0);
    free(names->items);
}
