#include "proxy/report/summary.h"

#include "proxy/report/phrases.h"

#include <inttypes.h>
#include <sys/param.h>

#define LIST_LIMIT 5
#define MODEL_LIMIT 10
#define LINE_BYTES_LIMIT 300
#define CELL_WIDTH 10

static const struct {
    enum period_kind kind;
    const char *heading;
} COLUMNS[] = {
    {PERIOD_READERS, "readers"}, {PERIOD_JOB, "other job"}, {PERIOD_CATALOG, "catalog"},
    {PERIOD_MUTEX, "mutex"},     {PERIOD_LOCK, "locked"},   {PERIOD_VACUUM, "VACUUM"},
};

/* Adds no line if the phrase is empty. A statement may be long, so the line is cut. */
static void add_line(struct buffer *out, const char *indent, phrase *add, const json_t *subject)
{
    struct buffer line = {};

    add(&line, subject);
    size_t length = MIN(line.length, LINE_BYTES_LIMIT);
    while (length && (line.data[length] & 0xc0) == 0x80) /* within a character */
        length--;
    if (length)
        buffer_printf(out, "%s%.*s%s\n", indent, (int)length, line.data,
                      length < line.length ? "..." : "");
    buffer_free(&line);
}

static void add_lines(struct buffer *out, const json_t *array, size_t limit, phrase *add)
{
    size_t count = json_array_size(array);

    for (size_t i = 0; i < MIN(count, limit); i++)
        add_line(out, "  ", add, json_array_get(array, i));
    if (count > limit)
        buffer_printf(out, "  ... and %zu more\n", count - limit);
}

static void describe_event(struct buffer *out, const json_t *event)
{
    if (field_text(event, "node")) {
        phrase_node(out, event);
        buffer_add_text(out, ": ");
    }
    phrase_event(out, event);
}

static void describe_warning(struct buffer *out, const json_t *warning)
{
    describe_event(out, warning);
    if (field_number(warning, "times") > 1)
        buffer_printf(out, " (%" PRIu64 " times)", field_number(warning, "times"));
}

static void describe_wait(struct buffer *out, const json_t *wait)
{
    phrase_node(out, wait);
    buffer_add_text(out, " waited ");
    phrase_duration(out, field_number(wait, "duration_ms"));
    buffer_add_text(out, " for ");
    phrase_awaited(out, wait);
    buffer_add_text(out, json_object_get(wait, "blockers") ? ", behind " : "");
    phrase_blockers(out, wait);
}

static void add_cell(struct buffer *out, uint64_t ms)
{
    struct buffer cell = {};

    phrase_duration(&cell, ms);
    buffer_printf(out, "%*s", CELL_WIDTH, ms ? cell.data : "-");
    buffer_free(&cell);
}

/* The name comes last, so that no name can push the numbers out of line. */
static void describe_model(struct buffer *out, const json_t *model)
{
    add_cell(out, field_number(model, "time_ms"));
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        add_cell(out, run_json_time(model, COLUMNS[i].kind));
    buffer_add_text(out, "  ");
    phrase_node(out, model);
    if (strcmp(field_text(model, "result"), "ok") != 0)
        buffer_printf(out, " (%s)", field_text(model, "result"));
}

static void add_losses(struct buffer *out, const json_t *document)
{
    const json_t *losses = json_object_get(document, "losses");
    json_t *script;
    size_t index;

    if (json_array_size(losses)) {
        buffer_add_text(out, "\n");
        phrase_losses(out, document);
        buffer_add_text(out, ":\n");
        add_lines(out, losses, LIST_LIMIT, describe_event);
    }
    json_array_foreach (json_object_get(document, "restore_scripts"), index, script) {
        phrase_event(out, script);
        buffer_add_text(out, "\n");
    }
}

/* A new array, with the first warning of each event ahead of the rest, so that many hide none. */
static json_t *varied_first(const json_t *warnings)
{
    bool seen[EVENT_COUNT] = {};
    json_t *firsts = json_array();
    json_t *rest = json_array();
    json_t *warning;
    size_t index;

    json_array_foreach (warnings, index, warning) {
        enum event event = event_named(field_text(warning, "event"));

        json_array_append(seen[event] ? rest : firsts, warning);
        seen[event] = true;
    }
    json_array_extend(firsts, rest);
    json_decref(rest);
    return firsts;
}

/* A new array with one of each set of warnings that read alike, and their number in "times". */
static json_t *merge_repeats(const json_t *warnings)
{
    json_t *by_text = json_object();
    json_t *merged = json_array();
    json_t *warning;
    size_t index;

    json_array_foreach (warnings, index, warning) {
        struct buffer text = {};

        describe_event(&text, warning);
        json_t *first = json_object_get(by_text, text.data);
        if (!first) {
            first = json_copy(warning);
            json_object_set_new_nocheck(by_text, text.data, first);
            json_array_append(merged, first);
        }
        json_object_set_new(first, "times",
                            json_integer((json_int_t)field_number(first, "times") + 1));
        buffer_free(&text);
    }
    json_decref(by_text);
    return merged;
}

static void add_section(struct buffer *out, const char *heading, const json_t *array, phrase *add)
{
    if (json_array_size(array))
        buffer_printf(out, "\n%s:\n", heading);
    add_lines(out, array, LIST_LIMIT, add);
}

static void add_models(struct buffer *out, const json_t *models)
{
    if (!json_array_size(models))
        return;
    buffer_printf(out, "\n  %*s  ------------- waited for -------------\n  %*s", CELL_WIDTH, "",
                  CELL_WIDTH, "time");
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        buffer_printf(out, "%*s", CELL_WIDTH, COLUMNS[i].heading);
    buffer_add_text(out, "  model\n");
    add_lines(out, models, MODEL_LIMIT, describe_model);
}

void summary_as_text(struct buffer *out, const json_t *document)
{
    json_t *merged = merge_repeats(json_object_get(document, "warnings"));
    json_t *warnings = varied_first(merged);

    add_line(out, "\nddlgate: ", phrase_extent, document);
    add_line(out, "", phrase_failure, document);
    add_line(out, "", phrase_work, document);
    add_line(out, "", phrase_lockout, document);
    add_losses(out, document);
    add_section(out, "Warnings", warnings, describe_warning);
    add_section(out, "Longest waits", json_object_get(document, "waits"), describe_wait);
    add_models(out, json_object_get(document, "models"));
    json_decref(warnings);
    json_decref(merged);
}

/* Sets the first elements of array as fields[key], and counts the rest in fields.omitted[key]. */
static void set_first(json_t *fields, const char *key, const json_t *array, size_t limit)
{
    size_t count = MIN(json_array_size(array), limit);
    json_t *first = json_array();

    for (size_t i = 0; i < count; i++) {
        json_t *element = json_copy(json_array_get(array, i));

        json_object_del(element, "builds");
        json_array_append_new(first, element);
    }
    json_object_set_new(json_object_get(fields, "omitted"), key,
                        json_integer((json_int_t)(json_array_size(array) - count)));
    json_object_set_new(fields, key, first);
}

json_t *summary_as_fields(const json_t *document)
{
    json_t *fields = json_copy((json_t *)document);
    json_t *warnings = varied_first(json_object_get(document, "warnings"));

    json_object_set_new(fields, "omitted", json_object());
    set_first(fields, "losses", json_object_get(document, "losses"), LIST_LIMIT);
    set_first(fields, "warnings", warnings, LIST_LIMIT);
    set_first(fields, "waits", json_object_get(document, "waits"), LIST_LIMIT);
    set_first(fields, "models", json_object_get(document, "models"), MODEL_LIMIT);
    json_decref(warnings);
    return fields;
}
