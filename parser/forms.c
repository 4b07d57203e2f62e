#include "parser/forms.h"

#include "parser/readers.h"

#include <ctype.h>
#include <limits.h>

static const struct form {
    const char *words; /* that open the statement */
    enum statement_kind kind;
    form_reader *read;
} FORMS[] = {
    {"abort", STATEMENT_ROLLBACK, read_transaction_end},
    {"alter", STATEMENT_RENAME, read_rename},
    {"alter default privileges", STATEMENT_DEFINE, read_default_privileges},
    {"alter table", STATEMENT_ALTER_TABLE, read_alter_table},
    {"alter", STATEMENT_USE_NAME, read_other_move},
    {"analyse", STATEMENT_ANALYZE, read_analyze},
    {"analyze", STATEMENT_ANALYZE, read_analyze},
    {"begin", STATEMENT_BEGIN, read_anything},
    {"cluster", STATEMENT_CLUSTER, read_cluster},
    {"comment on", STATEMENT_COMMENT, read_comment},
    {"commit", STATEMENT_COMMIT, read_transaction_end},
    {"create", STATEMENT_CREATE, read_create},
    {"create", STATEMENT_CREATE_INDEX, read_create_index},
    {"create", STATEMENT_CREATE_INDEX_CONCURRENTLY, read_create_index},
    {"create", STATEMENT_DEFINE, read_definition},
    {"create", STATEMENT_USE_NAME, read_other_create},
    {"create policy", STATEMENT_CREATE_POLICY, read_create_policy},
    {"create statistics", STATEMENT_CREATE_STATISTICS, read_create_statistics},
    {"deallocate", STATEMENT_DEALLOCATE, read_deallocate},
    {"delete from", STATEMENT_WRITE, read_write},
    {"discard all", STATEMENT_DEALLOCATE, read_anything},
    {"drop", STATEMENT_DROP, read_drop},
    {"drop", STATEMENT_USE_NAME, read_other_drop},
    {"drop index", STATEMENT_DROP_INDEX, read_drop_index},
    {"end", STATEMENT_COMMIT, read_transaction_end},
    {"grant", STATEMENT_GRANT, read_grant},
    {"insert into", STATEMENT_WRITE, read_write},
    {"merge into", STATEMENT_WRITE, read_write},
    {"prepare transaction", STATEMENT_COMMIT, read_prepare_transaction},
    {"refresh materialized view", STATEMENT_REFRESH, read_refresh},
    {"release", STATEMENT_RELEASE, read_savepoint},
    {"reset all", STATEMENT_RESET_ALL, read_anything},
    {"revoke", STATEMENT_GRANT, read_grant},
    {"rollback", STATEMENT_ROLLBACK, read_transaction_end},
    {"rollback", STATEMENT_ROLLBACK_TO, read_rollback_to},
    {"savepoint", STATEMENT_SAVEPOINT, read_savepoint},
    {"select", STATEMENT_LIST_COLUMNS, read_list_columns},
    {"select i . relname as name", STATEMENT_LIST_INDEXES, read_list_indexes},
    {"select", STATEMENT_CREATE, read_select_into},
    {"set", STATEMENT_SET, read_set},
    {"start transaction", STATEMENT_BEGIN, read_anything},
    {"truncate", STATEMENT_WRITE, read_write},
    {"update", STATEMENT_WRITE, read_write},
    {"vacuum", STATEMENT_VACUUM, read_vacuum},
    {"with", STATEMENT_CREATE, read_select_into},
};

/* Lets most statements be passed over at their first letter, however many forms there are. */
static kind_set kinds_by_initial[UCHAR_MAX + 1];

[[gnu::constructor]] static void index_forms(void)
{
    for (const struct form *form = FORMS; form < FORMS + COUNT_OF(FORMS); form++)
        kinds_by_initial[(unsigned char)*form->words] |= (kind_set)1 << form->kind;
}

/* The first wanted form, from this one on, whose opening words are next. It takes those words. */
static const struct form *take_opening(struct cursor *cursor, const struct form *form,
                                       kind_set wanted)
{
    int initial = tolower((unsigned char)cursor->source->text[cursor->next.span.start]);

    for (; form < FORMS + COUNT_OF(FORMS); form++) {
        if (*form->words == initial && wanted >> form->kind & 1 && cursor_take(cursor, form->words))
            return form;
    }
    return NULL;
}

bool forms_may_match(const struct source *source, struct span span, kind_set wanted)
{
    unsigned char first = (unsigned char)source->text[span.start];

    if (isalpha(first) && !(kinds_by_initial[tolower(first)] & wanted))
        return false;
    struct cursor cursor = cursor_over(source, span);

    return take_opening(&cursor, FORMS, wanted);
}

static void read_extent(struct cursor cursor, struct statement *statement)
{
    statement->span.start = cursor.next.span.start;
    for (; !cursor_at_end(&cursor); cursor_skip(&cursor))
        statement->clauses |= cursor.next.kind == TOKEN_PARAMETER ? CLAUSE_PARAMETER : 0;
    statement->span.end = cursor.end_of_last;
    statement->count = 1;
}

bool forms_read(const struct source *source, struct span span, kind_set wanted,
                struct statement *statement)
{
    const struct cursor start = cursor_over(source, span);
    struct cursor cursor = start;

    for (const struct form *form = FORMS; (form = take_opening(&cursor, form, wanted)); form++) {
        *statement = (struct statement){.kind = form->kind};
        if (form->read(&cursor, statement)) {
            read_extent(start, statement);
            return true;
        }
        statement_free(statement);
        cursor = start;
    }
    return false;
}
