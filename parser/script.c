#include "parser/script.h"

#include "parser/comment.h"
#include "parser/redact.h"

#include <stdlib.h>

static void add_statement(const struct source *source, struct span span, void *context)
{
    struct script *script = context;
    size_t ordinal = script->total++;
    struct statement statement;

    if (script->overflowed || !statement_read(source, span, &statement))
        return;
    statement.ordinal = ordinal;
    script->statements = xgrow(script->statements, script->count, sizeof(statement));
    script->statements[script->count++] = statement;
    script->overflowed = script->count > SCRIPT_STATEMENT_LIMIT;
}

struct script *script_parse(struct slice text, const struct dialect *dialect, bool show)
{
    struct script *script = must(malloc(sizeof(*script)));
    struct source source = source_open(text, dialect);

    *script = (struct script){.references = 1, .dialect = *dialect};
    script->parsed =
        split_statements(&source, statement_may_be_in(&source) ? add_statement : NULL, script);
    script->from_dbt = comment_find_dbt(&source, &script->node);
    if (show)
        script->redacted = redact(&source, (struct span){0, source.length}, script->parsed);
    for (size_t i = 0; i < script->count; i++)
        script->statements[i].redacted =
            redact(&source, script->statements[i].span, script->parsed);
    if (script->count) {
        script->text = xstrndup(text.data, text.length);
        script->length = text.length;
    }
    source_close(&source);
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
    for (size_t i = 0; i < script->count; i++)
        statement_free(&script->statements[i]);
    free(script->statements);
    free(script->text);
    free(script->redacted);
    free(script->node);
    free(script);
}

size_t script_size(const struct script *script)
{
    /* The text, and its names and redacted forms, which together come to about as much again. */
    return sizeof(*script) + script->count * sizeof(struct statement) + 2 * script->length;
}
