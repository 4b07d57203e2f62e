#include "proxy/report/run_json.h"

#include "proxy/config/settings.h"
#include "proxy/observe/log.h"
#include "proxy/report/lanes.h"

#include <stdlib.h>
#include <sys/param.h>

/* A shorter wait is in its model's times, but is not worth a line of its own. */
#define LISTED_WAIT_MS 100

static const char *const RESULTS[] = {
    [BUILD_OK] = "ok", [BUILD_UNFINISHED] = "unfinished", [BUILD_FAILED] = "failed"};

/* Of one model, or of all. */
struct sums {
    uint64_t time;
    uint64_t times[PERIOD_KIND_COUNT];
    uint64_t tallies[TALLY_COUNT];
    uint64_t losses;
};

static json_t *number(uint64_t value)
{
    return json_integer((json_int_t)value);
}

static json_t *node_of(const struct model *model)
{
    return *model->node ? json_string(model->node) : json_null();
}

static json_t *describe_period(const struct period *period)
{
    return json_pack("{s:s,s:o,s:o,s:O*,s:O*}", "kind", PERIOD_NAMES[period->kind], "start_ms",
                     number(period->start), "duration_ms", number(period->end - period->start),
                     "object", period->object, "blockers", period->blockers);
}

static void add_period(json_t *periods, struct sums *sums, const struct period *period)
{
    json_array_append_new(periods, describe_period(period));
    sums->times[period->kind] += period->end - period->start;
}

/* Time that no recorded period accounts for went to the build itself, and later to its hooks. */
static void fill_gap(json_t *periods, struct sums *sums, const struct build *build, uint64_t start,
                     uint64_t end)
{
    if (build->background || start >= end)
        return;
    uint64_t split = MIN(MAX(build->hooks_start, start), end);

    if (start < split)
        add_period(periods, sums,
                   &(struct period){.kind = PERIOD_BUILD, .start = start, .end = split});
    if (split < end)
        add_period(periods, sums,
                   &(struct period){.kind = PERIOD_HOOKS, .start = split, .end = end});
}

static json_t *describe_build(const struct build *build, struct sums *sums)
{
    json_t *periods = json_array();
    uint64_t reached = build->start;

    for (const struct period *period = build->periods; period; period = period->next) {
        fill_gap(periods, sums, build, reached, period->start);
        add_period(periods, sums, period);
        reached = MAX(reached, period->end);
    }
    fill_gap(periods, sums, build, reached, build->end);
    if (!build->background)
        sums->time += build->end - build->start;
    return json_pack("{s:i,s:b,s:s,s:o,s:o,s:o,s:o?,s:o}", "lane", (int)build->lane, "background",
                     build->background, "result", RESULTS[build->result], "start_ms",
                     number(build->start), "duration_ms", number(build->end - build->start),
                     "idle_ms", number(build->idle), "committed_ms",
                     build->committed == NEVER ? NULL : number(build->committed), "periods",
                     periods);
}

static void describe_sums(json_t *object, const struct sums *sums)
{
    json_t *times = json_object();

    for (size_t i = 0; i < PERIOD_KIND_COUNT; i++)
        json_object_set_new(times, PERIOD_NAMES[i], number(sums->times[i]));
    json_object_set_new(object, "time_ms", number(sums->time));
    json_object_set_new(object, "periods_ms", times);
    for (size_t i = 0; i < TALLY_COUNT; i++)
        json_object_set_new(object, TALLIES[i].name, number(sums->tallies[i]));
    json_object_set_new(object, "losses", number(sums->losses));
}

static void add_sums(struct sums *total, const struct sums *sums)
{
    total->time += sums->time;
    total->losses += sums->losses;
    for (size_t i = 0; i < PERIOD_KIND_COUNT; i++)
        total->times[i] += sums->times[i];
    for (size_t i = 0; i < TALLY_COUNT; i++)
        total->tallies[i] += sums->tallies[i];
}

static json_t *describe_model(const struct model *model, struct sums *total)
{
    struct sums sums = {.losses = model->losses};
    enum build_result result = BUILD_OK;
    json_t *builds = json_array();

    memcpy(sums.tallies, model->tallies, sizeof(sums.tallies));
    for (const struct build *build = model->builds; build; build = build->next_of_model) {
        if (build->lane)
            json_array_append_new(builds, describe_build(build, &sums));
        result = MAX(result, build->result);
    }
    json_t *object = json_pack("{s:o,s:s}", "node", node_of(model), "result", RESULTS[result]);

    describe_sums(object, &sums);
    json_object_set(object, "forced_by", model->forced_by ? model->forced_by : json_null());
    json_object_set_new(object, "builds", builds);
    add_sums(total, &sums);
    return object;
}

static json_t *list_waits(const struct run *run)
{
    json_t *waits = json_array();

    for (const struct build *build = run->builds; build; build = build->next) {
        for (const struct period *period = build->periods; period; period = period->next) {
            if (!period_is_wait(period->kind) || period->end - period->start < LISTED_WAIT_MS)
                continue;
            json_t *wait = json_pack("{s:o}", "node", node_of(build->model));

            json_object_update_new(wait, describe_period(period));
            json_array_append_new(waits, wait);
        }
    }
    return waits;
}

static int longest_first(const void *left, const void *right, void *key)
{
    const json_t *a = *(json_t *const *)left;
    const json_t *b = *(json_t *const *)right;
    const char *a_node = field_text(a, "node");
    const char *b_node = field_text(b, "node");

    if (field_number(a, key) != field_number(b, key))
        return field_number(a, key) > field_number(b, key) ? -1 : 1;
    return strcmp(a_node ? a_node : "", b_node ? b_node : "");
}

/* Takes over array. */
static json_t *sorted_by(json_t *array, const char *key)
{
    size_t count = json_array_size(array);
    json_t **items = xalloc((count + 1) * sizeof(json_t *));
    json_t *sorted = json_array();

    for (size_t i = 0; i < count; i++)
        items[i] = json_array_get(array, i);
    qsort_r(items, count, sizeof(json_t *), longest_first, (void *)key);
    for (size_t i = 0; i < count; i++)
        json_array_append(sorted, items[i]);
    free(items);
    json_decref(array);
    return sorted;
}

static bool is_test(const char *node)
{
    return strncmp(node, "test.", strlen("test.")) == 0 ||
           strncmp(node, "unit_test.", strlen("unit_test.")) == 0;
}

static json_t *describe_totals(const json_t *models, const struct sums *sums)
{
    int built = 0;
    int tests = 0;
    int failed = 0;
    size_t index;
    json_t *model;

    json_array_foreach (models, index, model) {
        const char *node = field_text(model, "node");

        built += node && !is_test(node);
        tests += node && is_test(node);
        failed += strcmp(field_text(model, "result"), RESULTS[BUILD_OK]) != 0;
    }
    json_t *totals = json_pack("{s:i,s:i,s:i}", "models", built, "tests", tests, "failed", failed);

    describe_sums(totals, sums);
    return totals;
}

static json_t *describe_ending(const struct ending *ending)
{
    enum build_result result = ending->exit_status ? BUILD_FAILED : BUILD_OK;

    return json_pack("{s:s,s:o?,s:o?,s:s?}", "result",
                     RESULTS[ending->finished ? result : BUILD_UNFINISHED], "command_status",
                     ending->finished ? json_integer(ending->command_status) : NULL, "exit_status",
                     ending->finished ? json_integer(ending->exit_status) : NULL, "failed_by",
                     ending->failed_by);
}

json_t *run_json_of(struct run *run, const char *started_at, const struct ending *ending)
{
    struct sums sums = {};
    json_t *models = json_array();
    json_t *document = json_pack("{s:i,s:s,s:o,s:s,s:o}", "version", RUN_JSON_VERSION, "ddlgate",
                                 DDLGATE_VERSION, "upstream", log_text(settings.upstream.text),
                                 "started_at", started_at, "duration_ms", number(run->duration));

    lanes_assign(run);
    for (const struct model *model = run->models; model; model = model->hh.next)
        json_array_append_new(models, describe_model(model, &sums));
    json_t *totals = describe_totals(models, &sums);

    json_object_update_new(document, describe_ending(ending));
    json_object_update_new(document,
                           json_pack("{s:i,s:i,s:o,s:O,s:O,s:O}", "threads", (int)run->threads,
                                     "background_lanes", (int)run->background_lanes, "totals",
                                     totals, "losses", run->losses, "restore_scripts",
                                     run->restore_scripts, "warnings", run->warnings));
    json_object_set_new(document, "waits", sorted_by(list_waits(run), "duration_ms"));
    json_object_set_new(document, "models", sorted_by(models, "time_ms"));
    return document;
}

uint64_t run_json_time(const json_t *owner, enum period_kind kind)
{
    return field_number(json_object_get(owner, "periods_ms"), PERIOD_NAMES[kind]);
}

enum period_kind run_json_kind(const json_t *period)
{
    enum period_kind kind = PERIOD_KIND_COUNT - 1;

    while (kind && strcmp(PERIOD_NAMES[kind], field_text(period, "kind")) != 0)
        kind--;
    return kind;
}
