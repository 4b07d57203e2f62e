#include "parser/statement.h"

#include "parser/forms.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>

/* Room for a contract with PostgreSQL's 1,600 columns. A token costs about 100 bytes to scan. */
#define STATEMENT_SCAN_LIMIT (512 * KIB)

#define ANY_FORM UINT32_MAX

/* A bit for each form that a statement starting here could have. */
static uint32_t forms_starting_at(const char *text)
{
    uint32_t forms = 0;

    while (isspace((unsigned char)*text))
        text++;
    if (*text == '-' || *text == '/')
        return ANY_FORM; /* a comment, which only the scanner can see past */
    for (unsigned i = 0; FORMS[i].verb; i++) {
        const char *verb = FORMS[i].verb;

        if (tolower((unsigned char)*text) == *verb && strncasecmp(text, verb, strlen(verb)) == 0)
            forms |= 1U << i;
    }
    return forms;
}

/* As strcasestr(), which looks at one byte at a time where strpbrk() looks at sixteen. */
static bool contains(const char *text, const char *mark)
{
    const char first[] = {*mark, (char)toupper((unsigned char)*mark), '\0'};
    size_t length = strlen(mark);

    for (const char *at = strpbrk(text, first); at; at = strpbrk(at + 1, first)) {
        if (tolower((unsigned char)at[1]) == mark[1] && strncasecmp(at, mark, length) == 0)
            return true;
    }
    return false;
}

bool statement_may_be_in(const struct source *source)
{
    const char *text = source->masked;
    uint32_t forms = forms_starting_at(text);
    const char *searched = NULL;

    for (const char *end = strchr(text, ';'); end; end = strchr(end + 1, ';'))
        forms |= forms_starting_at(end + 1);
    for (unsigned i = 0; forms && FORMS[i].verb; i++) {
        if (!(forms & 1U << i) || FORMS[i].mark == searched)
            continue;
        searched = FORMS[i].mark;
        if (contains(text, searched))
            return true;
    }
    return false;
}

static bool read_form(struct cursor *cursor, struct statement *statement)
{
    for (const struct form *form = FORMS; form->verb; form++) {
        if (cursor_take(cursor, form->verb)) {
            statement->kind = form->kind;
            return form->read(cursor, statement);
        }
    }
    return false;
}

bool statement_read(const struct source *source, struct span span, struct statement *statement)
{
    *statement = (struct statement){0};
    if (!forms_starting_at(source->masked + span.start))
        return false;

    struct tokens tokens = tokens_scan(source, span, STATEMENT_SCAN_LIMIT);
    struct cursor cursor = {.tokens = &tokens};
    const struct token *first = cursor_peek(&cursor);
    bool known = first && read_form(&cursor, statement);

    if (known) {
        while (cursor_peek(&cursor))
            cursor_skip(&cursor);
        statement->span.start = first->span.start;
        statement->span.end = cursor_at_end(&cursor) ? cursor.end_of_last : span.end;
    } else {
        statement_free(statement);
    }
    free(tokens.items);
    return known;
}

void statement_free(struct statement *statement)
{
    for (size_t i = 0; i < statement->table_count; i++) {
        free(statement->tables[i].spelled);
        free(statement->tables[i].schema);
        free(statement->tables[i].name);
    }
    for (size_t i = 0; i < statement->name_count; i++)
        free(statement->names[i]);
    free(statement->tables);
    free(statement->names);
    free(statement->redacted);
    *statement = (struct statement){.kind = statement->kind};
}
