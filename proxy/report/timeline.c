/*
 * Horizontal positions are percentages, so the style sheet zooms by widening the chart, and text
 * keeps its size. A label is hidden below the zoom at which it has room.
 */
#include "proxy/report/timeline.h"

#include "proxy/report/markup.h"

#include <inttypes.h>
#include <sys/param.h>

/* In pixels. The width is only what labels reckon with: the chart fills the page. */
#define CHART_WIDTH 1000
#define AXIS_HEIGHT 24
#define NAME_HEIGHT 18
#define BAR_HEIGHT 20
#define LANE_HEIGHT (NAME_HEIGHT + BAR_HEIGHT + 4)
#define LABEL_WIDTH 56
#define TICK_DISTANCE 80

/* Level n is 4^n times as wide. report.css has rules for each. */
#define ZOOM_LEVELS 4

struct chart {
    struct buffer *out;
    uint64_t start; /* of the first build */
    uint64_t end;   /* of the last, and room for its name */
    unsigned threads;
    unsigned lanes;
    unsigned levels; /* of zoom that are on offer */
};

static unsigned magnification(unsigned level)
{
    return 1U << 2 * level;
}

static double percent(const struct chart *chart, uint64_t ms)
{
    return 100.0 * (double)ms / (double)(chart->end - chart->start);
}

static double position(const struct chart *chart, uint64_t time)
{
    return percent(chart, MAX(time, chart->start) - chart->start);
}

static double pixels(const struct chart *chart, uint64_t ms, unsigned level)
{
    return percent(chart, ms) / 100 * CHART_WIDTH * magnification(level);
}

/* The first level at which this much time has room for a label, or ZOOM_LEVELS. */
static unsigned level_for_label(const struct chart *chart, uint64_t ms)
{
    unsigned level = 0;

    while (level < ZOOM_LEVELS && pixels(chart, ms, level) < LABEL_WIDTH)
        level++;
    return level;
}

/* A build's name may run on over the idle time after it. */
static uint64_t room_for_label(const json_t *subject)
{
    return field_number(subject, "duration_ms") + field_number(subject, "idle_ms");
}

static unsigned height(const struct chart *chart)
{
    return AXIS_HEIGHT + chart->lanes * LANE_HEIGHT;
}

static void measure(struct chart *chart, const json_t *models)
{
    uint64_t shortest = NEVER;
    json_t *model;
    json_t *build;
    size_t i;
    size_t j;

    json_array_foreach (models, i, model) {
        json_array_foreach (json_object_get(model, "builds"), j, build) {
            uint64_t start = field_number(build, "start_ms");
            uint64_t duration = MAX(field_number(build, "duration_ms"), 1);

            chart->start = MIN(chart->start, start);
            chart->end = MAX(chart->end, start + duration);
            shortest = MIN(shortest, room_for_label(build));
        }
    }
    chart->end += (chart->end - chart->start) * LABEL_WIDTH / CHART_WIDTH;
    chart->levels = MIN(level_for_label(chart, shortest) + 1, ZOOM_LEVELS);
}

static uint64_t tick_step(const struct chart *chart, unsigned level)
{
    static const unsigned steps[] = {1,      2,      5,      10,     20,      50,     100,   200,
                                     500,    1000,   2000,   5000,   10000,   15000,  30000, 60000,
                                     120000, 300000, 600000, 900000, 1800000, 3600000};
    uint64_t step = steps[0];

    for (size_t i = 1; pixels(chart, step, level) < TICK_DISTANCE; i++)
        step = i < COUNT_OF(steps) ? steps[i] : 2 * step;
    return step;
}

static void add_tick_label(const struct chart *chart, uint64_t time)
{
    unsigned seconds = (unsigned)(time / 1000);

    if (chart->end < 60000) {
        buffer_printf(chart->out, "%gs", (double)time / 1e3);
        return;
    }
    if (seconds >= 3600)
        buffer_printf(chart->out, "%u:%02u:", seconds / 3600, seconds % 3600 / 60);
    else
        buffer_printf(chart->out, "%u:", seconds / 60);
    buffer_printf(chart->out, "%s%g", seconds % 60 < 10 ? "0" : "", (double)(time % 60000) / 1e3);
}

static void add_axis(const struct chart *chart, unsigned level)
{
    uint64_t step = tick_step(chart, level);

    buffer_printf(chart->out, "<g class=\"axis a%u\"%s>", level, level ? " display=\"none\"" : "");
    for (uint64_t time = roundup(chart->start, step); time < chart->end; time += step) {
        double x = position(chart, time);

        buffer_printf(chart->out,
                      "<line x1=\"%.4f%%\" x2=\"%.4f%%\" y1=\"4\" y2=\"100%%\" stroke=\"#ddd\"/>",
                      x, x);
        if (pixels(chart, chart->end - time, level) < LABEL_WIDTH)
            continue;
        buffer_printf(chart->out, "<text x=\"%.4f%%\" dx=\"4\" y=\"14\">", x);
        add_tick_label(chart, time);
        buffer_add_text(chart->out, "</text>");
    }
    buffer_add_text(chart->out, "</g>\n");
}

/* Opens an element at the start of a period or a build, and leaves its tag for more attributes. */
static void open_box(const struct chart *chart, const char *tag, const json_t *subject, unsigned y,
                     uint64_t duration)
{
    buffer_printf(chart->out, "<%s x=\"%.4f%%\" y=\"%u\" width=\"%.4f%%\" height=\"%u\"", tag,
                  position(chart, field_number(subject, "start_ms")), y, percent(chart, duration),
                  BAR_HEIGHT);
}

static void end_tag_shown_from(const struct chart *chart, unsigned level)
{
    buffer_printf(chart->out, " class=\"detail z%u\"%s>", level, level ? " display=\"none\"" : "");
}

/* A nested svg clips the label to its box. style is the attributes of the text. */
static void add_label(const struct chart *chart, const json_t *box, unsigned y, const char *style,
                      phrase *add, const json_t *subject)
{
    unsigned level = level_for_label(chart, room_for_label(box));

    if (level >= chart->levels)
        return;
    open_box(chart, "svg", box, y, room_for_label(box));
    end_tag_shown_from(chart, level);
    buffer_printf(chart->out, "<text y=\"14\" %s>", style);
    markup_phrase(chart->out, add, subject);
    buffer_add_text(chart->out, "</text></svg>");
}

static void describe_period(struct buffer *out, const json_t *period)
{
    buffer_printf(out, ": %s, ", PERIOD_STYLES[run_json_kind(period)].label);
    phrase_duration(out, field_number(period, "duration_ms"));
    buffer_add_text(out, json_object_get(period, "blockers") ? ", behind " : "");
    phrase_blockers(out, period);
}

static void add_period(const struct chart *chart, const json_t *model, const json_t *period,
                       unsigned y)
{
    open_box(chart, "rect", period, y, field_number(period, "duration_ms"));
    buffer_printf(chart->out, " fill=\"%s\"><title>", PERIOD_STYLES[run_json_kind(period)].colour);
    markup_phrase(chart->out, phrase_node, model);
    markup_phrase(chart->out, describe_period, period);
    buffer_add_text(chart->out, "</title></rect>");
    if (json_object_get(period, "blockers"))
        add_label(chart, period, y, "x=\"4\" fill=\"#222\"", phrase_blockers, period);
}

static void add_mark(const struct chart *chart, const json_t *subject, unsigned y,
                     const char *colour)
{
    double x = position(chart, field_number(subject, "start_ms"));

    buffer_printf(chart->out,
                  "<line x1=\"%.4f%%\" x2=\"%.4f%%\" y1=\"%u\" y2=\"%u\" stroke=\"%s\"/>", x, x, y,
                  y + BAR_HEIGHT, colour);
}

/*
 * A lock of a few milliseconds is far less than a pixel wide, so a line marks where it began. On
 * builds that are narrow themselves, such lines would paint the whole lane as locked.
 */
static void add_marks(const struct chart *chart, const json_t *build, unsigned y)
{
    unsigned level = level_for_label(chart, 2 * field_number(build, "duration_ms"));
    json_t *period;
    size_t index;

    buffer_add_text(chart->out, "<g");
    end_tag_shown_from(chart, MIN(level, chart->levels - 1));
    add_mark(chart, build, y, "#fff");
    json_array_foreach (json_object_get(build, "periods"), index, period) {
        if (run_json_kind(period) == PERIOD_LOCK)
            add_mark(chart, period, y, PERIOD_STYLES[PERIOD_LOCK].colour);
    }
    buffer_add_text(chart->out, "</g>");
}

/* The node without its type and package: orders for model.shop.orders. */
static void short_name(struct buffer *out, const json_t *model)
{
    const char *node = field_text(model, "node");
    const char *package = node ? strchr(node, '.') : NULL;
    const char *name = package ? strchr(package + 1, '.') : NULL;

    if (name)
        phrase_text(out, name + 1);
    else
        phrase_node(out, model);
}

static void add_build(const struct chart *chart, const json_t *model, const json_t *build)
{
    bool background = json_is_true(json_object_get(build, "background"));
    bool ok = strcmp(field_text(build, "result"), "ok") == 0;
    unsigned lane = (unsigned)field_number(build, "lane") - 1 + (background ? chart->threads : 0);
    unsigned y = AXIS_HEIGHT + lane * LANE_HEIGHT + NAME_HEIGHT;
    const json_t *periods = json_object_get(build, "periods");
    json_t *period;
    size_t index;

    json_array_foreach (periods, index, period)
        add_period(chart, model, period, y);
    add_marks(chart, build, y);
    if (!ok) {
        open_box(chart, "rect", build, y, field_number(build, "duration_ms"));
        buffer_add_text(chart->out, " class=\"broken\" fill=\"url(#failed)\" stroke=\"#222\"/>");
    }
    add_label(chart, build, y - NAME_HEIGHT,
              ok ? "x=\"2\" class=\"name\"" : "x=\"2\" class=\"name bad\"", short_name, model);
}

static void add_lane_names(const struct chart *chart)
{
    buffer_printf(chart->out, "<svg class=\"lanes\" width=\"9%%\" height=\"%u\" font-size=\"12\">",
                  height(chart));
    for (unsigned lane = 0; lane < chart->lanes; lane++) {
        bool is_thread = lane < chart->threads;

        buffer_printf(chart->out, "<text y=\"%u\">%s %u</text>",
                      AXIS_HEIGHT + lane * LANE_HEIGHT + NAME_HEIGHT + 14,
                      is_thread ? "thread" : "background",
                      lane + 1 - (is_thread ? 0 : chart->threads));
    }
    buffer_add_text(chart->out, "</svg>");
}

static void add_zoom(const struct chart *chart)
{
    if (chart->levels == 1)
        return;
    buffer_add_text(chart->out, "<span class=\"zoom\" hidden>Zoom</span>");
    for (unsigned level = 0; level < chart->levels; level++) {
        buffer_printf(chart->out,
                      "<input type=\"radio\" name=\"zoom\" id=\"zoom%u\" hidden%s>"
                      "<label for=\"zoom%u\" hidden>%u&times;</label>",
                      level, level ? "" : " checked", level, magnification(level));
    }
}

static void add_caption(const struct chart *chart)
{
    buffer_add_text(chart->out, "<p class=\"note\">The chart starts ");
    phrase_duration(chart->out, chart->start);
    buffer_add_text(chart->out, " into the run. Point at a bar for its details, or click for its "
                                "model. A hatched build did not succeed.</p>\n");
}

void timeline_render(struct buffer *out, const json_t *document)
{
    const json_t *models = json_object_get(document, "models");
    struct chart chart = {.out = out, .start = NEVER};
    json_t *model;
    json_t *build;
    size_t i;
    size_t j;

    chart.threads = (unsigned)field_number(document, "threads");
    chart.lanes = chart.threads + (unsigned)field_number(document, "background_lanes");
    if (!chart.lanes)
        return;
    measure(&chart, models);
    add_zoom(&chart);
    buffer_add_text(out, "<div class=\"chart\">");
    add_lane_names(&chart);
    buffer_printf(out,
                  "<span class=\"pan\"><svg class=\"plot\" width=\"90%%\" height=\"%u\" "
                  "font-size=\"12\" aria-label=\"Timeline of the run\">"
                  "<pattern id=\"failed\" width=\"6\" height=\"6\" patternUnits=\"userSpaceOnUse\">"
                  "<path d=\"M0 6L6 0\" stroke=\"#222\"/></pattern>\n",
                  height(&chart));
    for (unsigned level = 0; level < chart.levels; level++)
        add_axis(&chart, level);
    json_array_foreach (models, i, model) {
        buffer_printf(out, "<a href=\"#m%zu\">", i);
        json_array_foreach (json_object_get(model, "builds"), j, build)
            add_build(&chart, model, build);
        buffer_add_text(out, "</a>\n");
    }
    buffer_add_text(out, "</svg></span></div>\n");
    add_caption(&chart);
}
