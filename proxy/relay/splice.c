#include "proxy/relay/splice.h"

#include "rules/engine/template.h"

#include <stdlib.h>

/* Gets each piece of the text in order. Ours stands at that offset in the client's text. */
typedef void piece_visit(void *context, struct slice piece, size_t offset, bool ours);

void splice_add_heading(struct buffer *text, const struct planned *planned)
{
    const struct plan *plan = &planned->plan;
    const char *separator = "";

    if (!plan->count || !plan->actions[0].subject)
        return;
    char *subject = template_describe(plan->actions[0].subject);

    buffer_add_text(text, "/* ddlgate (");
    for (unsigned i = 0; RULES[i]; i++) {
        if (plan->rules >> i & 1) {
            buffer_printf(text, "%s%s", separator, RULES[i]->name);
            separator = ", ";
        }
    }
    buffer_printf(text, ") for: %s */\n", subject);
    free(subject);
}

static void visit_heading(const struct steps *steps, size_t offset, piece_visit *visit,
                          void *context)
{
    struct buffer heading = {};

    for (size_t i = 0; i < steps->count && !heading.length; i++) {
        if (steps->items[i].kind == STEP_ACTION)
            splice_add_heading(&heading, steps->items[i].planned);
    }
    visit(context, buffer_slice(&heading), offset, true);
    buffer_free(&heading);
}

static void visit_pieces(const struct steps *steps, piece_visit *visit, void *context)
{
    const struct statement *first = steps->plans[0].statement;
    const struct source *source = &first->script->source;
    size_t copied = first == first->script->statements ? 0 : first->span.start;

    visit_heading(steps, copied, visit, context);
    for (const struct step *step = steps->items; step < steps->items + steps->count; step++) {
        struct span span = step->planned->statement->span;

        /* The client's statement may end in a comment that runs to the end of its line. */
        if (step > steps->items && !step[-1].is_last)
            visit(context, slice_of("\n; "), span.start, true);
        else
            visit(context, source_slice(source, (struct span){copied, span.start}), copied, false);
        visit(context, step->sql ? slice_of(step->sql) : source_slice(source, span), span.start,
              step->sql != NULL);
        copied = span.end;
    }
    visit(context, source_slice(source, (struct span){copied, source->length}), copied, false);
}

static void add_piece(void *text, struct slice piece, size_t offset, bool ours)
{
    (void)offset, (void)ours;
    buffer_add(text, piece.data, piece.length);
}

char *splice_text(const struct steps *steps)
{
    struct buffer text = {};

    visit_pieces(steps, add_piece, &text);
    return buffer_take(&text);
}

struct search {
    const struct dialect *dialect;
    size_t remaining; /* characters before the position */
    bool found;
    size_t offset; /* in the client's text */
};

static void search_piece(void *context, struct slice piece, size_t offset, bool ours)
{
    struct search *search = context;

    if (search->found)
        return;
    size_t count = dialect_count_characters(search->dialect, piece);

    search->offset =
        offset + (ours ? 0 : dialect_prefix_size(search->dialect, piece, search->remaining));
    search->found = search->remaining < count;
    search->remaining -= count;
}

size_t splice_client_position(const struct steps *steps, size_t position)
{
    const struct source *source = &steps->plans[0].statement->script->source;
    struct search search = {.dialect = source->dialect, .remaining = position - 1};

    visit_pieces(steps, search_piece, &search);
    return 1 +
           dialect_count_characters(source->dialect, (struct slice){source->text, search.offset});
}
