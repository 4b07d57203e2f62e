#include "proxy/observe/counters.h"

/* Fields whose values a counter adds up. */
static const struct {
    enum event event;
    enum metric metric;
    const char *field;
} SUMS[] = {
    {EVENT_REWRITE, METRIC_INDEXES_FREED, "freed"},
    {EVENT_VIEW_KEPT, METRIC_VIEWS_KEPT, "count"},
    {EVENT_POLICY_KEPT, METRIC_POLICIES_KEPT, "count"},
};

static const struct {
    enum event event;
    enum histogram histogram;
    const char *field;
} TIMES[] = {
    {EVENT_VACUUM_FINISHED, HISTOGRAM_VACUUM_WAIT, "waited_ms"},
    {EVENT_VACUUM_CANCELLED, HISTOGRAM_VACUUM_WAIT, "waited_ms"},
    {EVENT_VACUUM_FINISHED, HISTOGRAM_VACUUM_RUN, "ran_ms"},
    {EVENT_SWAP_FINISHED, HISTOGRAM_SWAP_WAIT, "waited_ms"},
    {EVENT_SWAP_FINISHED, HISTOGRAM_SWAP_LOCK, "locked_ms"},
    {EVENT_MODEL_WAITED, HISTOGRAM_MODEL_WAIT, "waited_ms"},
};

void counters_on_event(const struct record *record)
{
    enum event event = record->event;

    if (EVENT_TYPES[event].metric != METRIC_NONE)
        metrics[EVENT_TYPES[event].metric]++;
    for (size_t i = 0; i < COUNT_OF(SUMS); i++) {
        if (SUMS[i].event == event)
            metrics[SUMS[i].metric] += field_number(record->fields, SUMS[i].field);
    }
    for (size_t i = 0; i < COUNT_OF(TIMES); i++) {
        if (TIMES[i].event == event)
            metrics_observe(TIMES[i].histogram, field_number(record->fields, TIMES[i].field));
    }
}
