#include "proxy/report/page.h"

#include "proxy/report/markup.h"
#include "proxy/report/timeline.h"
#include "report_style.h"

#include <inttypes.h>
#include <sys/param.h>

/* The columns of the table of models, and the headings over them. */
static const enum period_kind COLUMNS[] = {PERIOD_READERS, PERIOD_JOB,  PERIOD_CATALOG,
                                           PERIOD_MUTEX,   PERIOD_LOCK, PERIOD_VACUUM};
#define MODEL_HEADINGS                                                                             \
    "<th>Model</th><th class=\"n\">Time</th><th></th><th class=\"n\">Waited for<br>readers</th>"   \
    "<th class=\"n\">another<br>job</th><th class=\"n\">the<br>catalog</th>"                       \
    "<th class=\"n\">the<br>mutex</th><th class=\"n\">Locked<br>readers out</th>"                  \
    "<th class=\"n\">VACUUM</th><th>Notes</th>"

/* Adds nothing if the phrase is empty. */
static void add_element(struct buffer *out, const char *tag, const char *class, phrase *add,
                        const json_t *subject)
{
    struct buffer text = {};

    markup_phrase(&text, add, subject);
    if (text.length)
        buffer_printf(out, "<%s class=\"%s\">%s</%s>\n", tag, class, text.data, tag);
    buffer_free(&text);
}

static void add_cell(struct buffer *out, const char *class, phrase *add, const json_t *subject)
{
    buffer_printf(out, "<td class=\"%s\">", class);
    markup_phrase(out, add, subject);
    buffer_add_text(out, "</td>");
}

static void add_time_cell(struct buffer *out, uint64_t ms)
{
    buffer_add_text(out, "<td class=\"n\">");
    if (ms)
        phrase_duration(out, ms);
    buffer_add_text(out, "</td>");
}

static void add_swatch(struct buffer *out, enum period_kind kind)
{
    buffer_printf(out,
                  "<svg width=\"11\" height=\"11\"><rect width=\"11\" height=\"11\" rx=\"2\" "
                  "fill=\"%s\"/></svg> ",
                  PERIOD_STYLES[kind].colour);
}

static uint64_t time_in_periods(const json_t *owner)
{
    uint64_t sum = 0;

    for (enum period_kind kind = 0; kind < PERIOD_KIND_COUNT; kind++)
        sum += run_json_time(owner, kind);
    return sum;
}

/* Where the time of a model, or of the totals, went. full_ms would fill the bar. */
static void add_bar(struct buffer *out, const json_t *owner, uint64_t full_ms)
{
    double x = 0;

    buffer_add_text(out, "<svg class=\"bar\" width=\"100%\" height=\"10\">");
    for (enum period_kind kind = 0; kind < PERIOD_KIND_COUNT; kind++) {
        double width = 100.0 * (double)run_json_time(owner, kind) / (double)MAX(full_ms, 1);

        if (width >= 0.005)
            buffer_printf(out, "<rect x=\"%.2f%%\" width=\"%.2f%%\" height=\"10\" fill=\"%s\"/>", x,
                          width, PERIOD_STYLES[kind].colour);
        x += width;
    }
    buffer_add_text(out, "</svg>");
}

static void add_header(struct buffer *out, const json_t *document)
{
    const char *result = field_text(document, "result");
    const char *upstream = field_text(document, "upstream");

    buffer_printf(out,
                  "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
                  "<meta http-equiv=\"Content-Security-Policy\" "
                  "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                  "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                  "<title>ddlgate report: %s</title>\n<style>%s</style></head><body>\n"
                  "<header><p class=\"note\">ddlgate report &middot; %.10s %.8s UTC",
                  result, REPORT_STYLE, field_text(document, "started_at"),
                  field_text(document, "started_at") + strlen("2000-01-01T"));
    buffer_add_text(out, *upstream ? " &middot; " : "");
    markup_text(out, upstream);
    buffer_add_text(out, "</p>\n<h1>");
    markup_phrase(out, phrase_extent, document);
    buffer_printf(out, "<i>:</i> <span class=\"badge %s\">%s</span></h1>\n", result, result);
    add_element(out, "p", "bad", phrase_failure, document);
    add_element(out, "p", "work", phrase_work, document);
    add_element(out, "p", "work", phrase_lockout, document);
    buffer_add_text(out, "</header>\n");
}

/* A table that scrolls, so that a thousand rows do not push the rest of the page away. */
static void open_table(struct buffer *out, const char *headings)
{
    buffer_printf(out, "<div class=\"rows\"><table><thead><tr>%s</tr></thead><tbody>\n", headings);
}

static void close_table_and_section(struct buffer *out)
{
    buffer_add_text(out, "</tbody></table></div></section>\n");
}

static void add_events(struct buffer *out, const json_t *events)
{
    json_t *event;
    size_t index;

    open_table(out, "<th>Model</th><th>What</th><th>Event in the log</th>");
    json_array_foreach (events, index, event) {
        buffer_add_text(out, "<tr>");
        add_cell(out, "node", phrase_node, event);
        add_cell(out, "text", phrase_event, event);
        buffer_printf(out, "<td class=\"note\">%s</td></tr>\n", field_text(event, "event"));
    }
    close_table_and_section(out);
}

static void add_losses(struct buffer *out, const json_t *document)
{
    const json_t *losses = json_object_get(document, "losses");
    json_t *script;
    size_t index;

    if (!json_array_size(losses))
        return;
    buffer_add_text(out, "<section id=\"losses\">");
    add_element(out, "h2", "bad", phrase_losses, document);
    json_array_foreach (json_object_get(document, "restore_scripts"), index, script)
        add_element(out, "p", "restore", phrase_event, script);
    add_events(out, losses);
}

static void add_warnings(struct buffer *out, const json_t *warnings)
{
    if (!json_array_size(warnings))
        return;
    buffer_add_text(out, "<section id=\"warnings\"><h2>");
    phrase_count(out, json_array_size(warnings), "warning", "warnings");
    buffer_add_text(out, "</h2>\n");
    add_events(out, warnings);
}

/* The legend also answers where the time went. */
static void add_legend(struct buffer *out, const json_t *totals)
{
    add_bar(out, totals, time_in_periods(totals));
    buffer_add_text(out, "\n<p class=\"legend\">");
    for (enum period_kind kind = 0; kind < PERIOD_KIND_COUNT; kind++) {
        if (!run_json_time(totals, kind))
            continue;
        buffer_add_text(out, "<span>");
        add_swatch(out, kind);
        buffer_printf(out, "%s <b>", PERIOD_STYLES[kind].label);
        phrase_duration(out, run_json_time(totals, kind));
        buffer_add_text(out, "</b></span>\n");
    }
    buffer_add_text(out, "</p>\n");
}

static void add_timeline(struct buffer *out, const json_t *document)
{
    const json_t *totals = json_object_get(document, "totals");

    if (!time_in_periods(totals))
        return;
    buffer_add_text(out, "<section id=\"timeline\"><h2>Where the time went</h2>\n");
    add_legend(out, totals);
    timeline_render(out, document);
    buffer_add_text(out, "</section>\n");
}

static void add_waits(struct buffer *out, const json_t *waits)
{
    json_t *wait;
    size_t index;

    if (!json_array_size(waits))
        return;
    buffer_add_text(out, "<section id=\"waits\"><h2>Who blocked whom</h2>\n");
    open_table(out, "<th>Model</th><th class=\"n\">Waited</th><th>For</th><th>Behind</th>");
    json_array_foreach (waits, index, wait) {
        buffer_add_text(out, "<tr>");
        add_cell(out, "node", phrase_node, wait);
        add_time_cell(out, field_number(wait, "duration_ms"));
        buffer_add_text(out, "<td class=\"text\">");
        add_swatch(out, run_json_kind(wait));
        markup_phrase(out, phrase_awaited, wait);
        buffer_add_text(out, "</td>");
        add_cell(out, "text", phrase_blockers, wait);
        buffer_add_text(out, "</tr>\n");
    }
    close_table_and_section(out);
}

static void add_notes(struct buffer *out, const json_t *model)
{
    const char *result = field_text(model, "result");

    buffer_add_text(out, "<td class=\"text\">");
    if (strcmp(result, "ok") != 0)
        buffer_printf(out, "<span class=\"badge %s\">%s</span> ", result, result);
    if (field_number(model, "losses"))
        buffer_printf(out, "<a class=\"bad\" href=\"#losses\">%" PRIu64 "&nbsp;lost</a> ",
                      field_number(model, "losses"));
    if (field_text(model, "forced_by")) {
        buffer_add_text(out, "<details><summary>swapped early</summary><code>");
        markup_text(out, field_text(model, "forced_by"));
        buffer_add_text(out, "</code></details>");
    }
    buffer_add_text(out, "</td>");
}

static void add_models(struct buffer *out, const json_t *models)
{
    uint64_t longest = 0;
    json_t *model;
    size_t index;

    if (!json_array_size(models))
        return;
    json_array_foreach (models, index, model)
        longest = MAX(longest, time_in_periods(model));
    buffer_add_text(out, "<section id=\"models\"><h2>Models, slowest first</h2>\n");
    open_table(out, MODEL_HEADINGS);
    json_array_foreach (models, index, model) {
        buffer_printf(out, "<tr id=\"m%zu\">", index);
        add_cell(out, "node", phrase_node, model);
        add_time_cell(out, field_number(model, "time_ms"));
        buffer_add_text(out, "<td class=\"share\">");
        add_bar(out, model, longest);
        buffer_add_text(out, "</td>");
        for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
            add_time_cell(out, run_json_time(model, COLUMNS[i]));
        add_notes(out, model);
        buffer_add_text(out, "</tr>\n");
    }
    close_table_and_section(out);
}

void page_render(struct buffer *out, const json_t *document)
{
    add_header(out, document);
    add_losses(out, document);
    add_warnings(out, json_object_get(document, "warnings"));
    add_timeline(out, document);
    add_waits(out, json_object_get(document, "waits"));
    add_models(out, json_object_get(document, "models"));
    buffer_printf(out, "<p class=\"note\">Written by ddlgate %s.</p>\n</body></html>\n",
                  field_text(document, "ddlgate"));
}
