#include "proxy/relay/steps.h"

#include <stdlib.h>

#define SEPARATOR "; "

struct steps steps_plan(const struct script *script, const struct situation *situation)
{
    struct steps steps = {.script = script, .count = script->count};

    steps.items = xalloc((script->count + 1) * sizeof(*steps.items));
    for (size_t i = 0; i < script->count; i++) {
        steps.items[i].statement = &script->statements[i];
        steps.items[i].plan = rules_plan(script, &script->statements[i], situation);
    }
    return steps;
}

void steps_free(struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++)
        plan_free(&steps->items[i].plan);
    free(steps->items);
    *steps = (struct steps){0};
}

/* Adds what goes in at the step's start, and returns where the client's text resumes. */
static size_t add_insertion(struct buffer *text, const struct step *step)
{
    for (size_t i = 0; i < step->plan.first_count; i++)
        buffer_printf(text, "%s" SEPARATOR, step->plan.first[i]);
    if (!step->plan.answer)
        return step->statement->span.start;
    buffer_add_text(text, STAND_IN_SQL);
    return step->statement->span.end;
}

static struct slice client_text(const struct steps *steps, size_t start, size_t end)
{
    return (struct slice){steps->script->text + start, end - start};
}

char *steps_splice(const struct steps *steps)
{
    struct buffer text = {0};
    size_t copied = 0;

    for (size_t i = 0; i < steps->count; i++) {
        struct slice before = client_text(steps, copied, steps->items[i].statement->span.start);

        buffer_add(&text, before.data, before.length);
        copied = add_insertion(&text, &steps->items[i]);
    }
    buffer_add_text(&text, steps->script->text + copied);
    return buffer_take(&text);
}

size_t steps_client_position(const struct steps *steps, size_t position)
{
    const struct dialect *dialect = &steps->script->dialect;
    size_t passed = 0; /* characters of the client's text; position counts from there */
    size_t copied = 0;

    for (size_t i = 0; i < steps->count; i++) {
        size_t start = steps->items[i].statement->span.start;
        size_t before = dialect_count_characters(dialect, client_text(steps, copied, start));
        struct buffer insertion = {0};

        copied = add_insertion(&insertion, &steps->items[i]);
        size_t inserted = insertion.length; /* all ASCII */
        buffer_free(&insertion);

        if (position <= before + inserted)
            return passed + (position <= before ? position : before + 1);
        position -= before + inserted;
        passed += before + dialect_count_characters(dialect, client_text(steps, start, copied));
    }
    return passed + position;
}

enum role steps_role(const struct steps *steps)
{
    const struct step *step = &steps->items[steps->current];

    if (steps->current == steps->count || step->statement->ordinal != steps->statements_done)
        return ROLE_OTHER;
    if (steps->firsts_done < step->plan.first_count)
        return ROLE_FIRST;
    return step->plan.answer ? ROLE_STAND_IN : ROLE_CLAIMED;
}

struct step *steps_on_complete(struct steps *steps)
{
    enum role role = steps_role(steps);

    if (role == ROLE_FIRST) {
        steps->firsts_done++;
        return NULL;
    }
    steps->statements_done++;
    steps->firsts_done = 0;
    return role == ROLE_OTHER ? NULL : &steps->items[steps->current++];
}

void steps_rewind(struct steps *steps)
{
    steps->current = steps->firsts_done = steps->statements_done = 0;
}
