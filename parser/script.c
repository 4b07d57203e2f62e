#include "parser/script.h"

#include "base/budget.h"
#include "parser/comment.h"
#include "parser/forms.h"
#include "parser/redact.h"
#include "parser/split.h"

#include <stdlib.h>

static bool may_hold(struct splitter *splitter, kind_set wanted)
{
    const struct source *source = splitter->source;
    struct span span = {0, source->length};

    if (wanted & KIND(OTHER))
        return true;
    if (!memchr(source->text, ';', source->length))
        return forms_may_match(source, span, wanted);
    while (splitter_next(splitter, &span)) {
        if (forms_may_match(source, span, wanted))
            return true;
    }
    return false;
}

static void add_statement(struct script *script, const struct source *source, struct span span,
                          kind_set wanted)
{
    struct statement *last = script->count ? &script->statements[script->count - 1] : NULL;
    struct statement statement;

    if (!forms_read(source, span, wanted, &statement)) {
        if (last && last->kind == STATEMENT_OTHER) {
            last->span.end = span.end;
            last->count++;
            return;
        }
        statement = (struct statement){.span = span, .count = 1};
    }
    statement.script = script;
    script->kinds |= (kind_set)1 << statement.kind;
    script->statements = xgrow(script->statements, script->count, sizeof(statement));
    script->statements[script->count++] = statement;
}

static void free_statements(struct script *script)
{
    while (script->count)
        statement_free(&script->statements[--script->count]);
    free(script->statements);
    script->statements = NULL;
    script->kinds = 0;
}

/* Whoever wants one statement of a text must also know which transaction it runs in. */
static void read_statements(struct script *script, struct splitter *splitter, kind_set wanted)
{
    struct span span;

    splitter_rewind(splitter);
    while (!script->overflowed && splitter_next(splitter, &span)) {
        add_statement(script, splitter->source, span, wanted | TRANSACTION_KINDS);
        script->overflowed = script->count > SCRIPT_STATEMENT_LIMIT;
    }
    if (script->overflowed || splitter->broken || !(script->kinds & wanted))
        free_statements(script);
}

struct script *script_parse(struct slice text, const struct dialect *dialect,
                            struct script_options options)
{
    struct script *script = must(malloc(sizeof(*script)));
    const struct source source = {text.data, text.length, dialect};
    struct splitter splitter = splitter_open(&source);

    *script = (struct script){.references = 1, .dialect = *dialect, .parsed = splitter.parsed};
    script->from_dbt = comment_find_dbt(&source, &script->node);
    kind_set wanted = script->from_dbt ? options.wanted_from_dbt : options.wanted;
    if (may_hold(&splitter, wanted))
        read_statements(script, &splitter, wanted);
    splitter_close(&splitter);

    if (options.redact)
        script->redacted = redact(&source, (struct span){0, source.length}, script->parsed);
    if (script->count) {
        script->source =
            (struct source){xstrndup(text.data, text.length), text.length, &script->dialect};
        budget_charge(script_size(script));
    }
    return script;
}

struct script *script_ref(struct script *script)
{
    if (script)
        script->references++;
    return script;
}

void script_unref(struct script *script)
{
    if (!script || --script->references)
        return;
    if (script->count)
        budget_release(script_size(script));
    free_statements(script);
    free((char *)script->source.text);
    free(script->redacted);
    free(script->node);
    free(script);
}

size_t script_size(const struct script *script)
{
    /* The text, and its names, which come to at most about as much again. */
    return sizeof(*script) + script->count * sizeof(struct statement) + 2 * script->source.length;
}

bool script_is_single(const struct script *script)
{
    return script->count == 1 && script->statements[0].count == 1;
}

void statement_keep(const struct statement **kept, const struct statement *statement)
{
    script_ref(statement ? statement->script : NULL);
    script_unref(*kept ? (*kept)->script : NULL);
    *kept = statement;
}

struct cursor statement_cursor(const struct statement *statement)
{
    return cursor_over(&statement->script->source, statement->span);
}

char *statement_text(const struct statement *statement)
{
    struct slice text = source_slice(&statement->script->source, statement->span);

    return xstrndup(text.data, text.length);
}

char *statement_redacted(const struct statement *statement)
{
    return redact(&statement->script->source, statement->span, statement->script->parsed);
}
