#include "proxy/observe/metrics.h"

#include "base/budget.h"

#include <inttypes.h>

uint64_t metrics[METRIC_COUNT];

/* A name that ends in _total is a counter. A row with no help continues the family above. */
static const struct {
    const char *name;
    const char *help;
    const char *labels;
} METRICS[METRIC_COUNT] = {
    [METRIC_CONNECTIONS] = {"connections", "Open client connections.", ""},
    [METRIC_CONNECTIONS_TOTAL] = {"connections_accepted_total", "Client connections.", ""},
    [METRIC_CONNECTIONS_REFUSED] = {"connections_failed_total",
                                    "Connections that ddlgate ended with an error.", ""},
    [METRIC_BYTES_FROM_CLIENTS] = {"bytes_total", "Protocol bytes read.", "{from=\"client\"}"},
    [METRIC_BYTES_FROM_WAREHOUSE] = {"bytes_total", NULL, "{from=\"warehouse\"}"},
    [METRIC_STATEMENTS_PARSED] = {"statements_total", "Query and Parse texts, by how far read.",
                                  "{result=\"parsed\"}"},
    [METRIC_STATEMENTS_REJECTED] = {"statements_total", NULL, "{result=\"unparsed\"}"},
    [METRIC_STATEMENTS_SEARCHED] = {"statements_total", NULL, "{result=\"searched\"}"},
    [METRIC_STATEMENTS_UNREAD] = {"statements_total", NULL, "{result=\"unread\"}"},
    [METRIC_INSPECTION_BYTES] = {"inspection_bytes", "Memory held for inspection.", ""},
    [METRIC_REWRITES] = {"rewrites_total", "Statements that had others run ahead of them.", ""},
    [METRIC_INDEXES_FREED] = {"indexes_freed_total", "Index and statistics names freed.", ""},
    [METRIC_INDEXES_MISSING] = {"indexes_missing_total", "Indexes that a rebuild lost.", ""},
    [METRIC_INDEXES_SKIPPED] = {"indexes_skipped_total", "Indexes whose name was taken.", ""},
    [METRIC_CASCADE_DROPPED] = {"cascade_dropped_total", "Objects that went with a backup.", ""},
    [METRIC_OBJECTS_MISSING] = {"objects_missing_total", "Other objects that a rebuild lost.", ""},
    [METRIC_VIEWS_KEPT] = {"views_kept_total", "Views pointed at a rebuilt relation.", ""},
    [METRIC_POLICIES_KEPT] = {"policies_kept_total", "Row security policies kept.", ""},
    [METRIC_TABLES_ANALYZED] = {"tables_analyzed_total", "New tables given statistics.", ""},
    [METRIC_DROP_RETRIES] = {"drop_retries_total", "Backup drops retried after a deadlock.", ""},
    [METRIC_SWAPS_WAITING] = {"swaps_waiting", "Swaps and backup drops waiting for readers.", ""},
    [METRIC_SWAP_OLDEST_WAIT] = {"swap_oldest_wait_seconds", "Age of the oldest such wait.", ""},
    [METRIC_MODELS_WAITING] = {"models_waiting", "Models waiting for another build.", ""},
    [METRIC_VACUUM_WAITING] = {"vacuum_queue_depth", "VACUUMs waiting for the mutex.", ""},
    [METRIC_VACUUM_RUNNING] = {"vacuum_running", "VACUUMs that hold the mutex.", ""},
    [METRIC_VACUUM_OLDEST_WAIT] = {"vacuum_oldest_wait_seconds", "Age of the oldest waiter.", ""},
    [METRIC_VACUUM_OWED] = {"vacuum_owed", "VACUUMs deferred and not yet finished.", ""},
    [METRIC_VACUUM_RETRIES] = {"vacuum_retries_total", "Retries after another VACUUM was met.", ""},
    [METRIC_VACUUM_OWED_FAILED] = {"vacuum_owed_failed_total", "Deferred VACUUMs that failed.", ""},
    [METRIC_LOCK_DATABASE_CONFIGURED] = {"lock_database_configured", "1 with --lock-url.", ""},
    [METRIC_LOCK_DATABASE_UP] = {"lock_database_up", "1 while the lock database answers.", ""},
    [METRIC_LOG_DROPPED] = {"log_dropped_total", "Log lines lost to a stalled reader.", ""},
};

static const uint64_t BUCKET_MS[] = {10, 100, 1000, 10000, 60000, 300000, 1800000, 7200000};

static struct {
    const char *name;
    const char *help;
    uint64_t buckets[COUNT_OF(BUCKET_MS)];
    uint64_t count;
    uint64_t sum_ms;
} histograms[HISTOGRAM_COUNT] = {
    [HISTOGRAM_VACUUM_WAIT] = {.name = "vacuum_wait_seconds", .help = "Time that VACUUMs waited."},
    [HISTOGRAM_VACUUM_RUN] = {.name = "vacuum_run_seconds", .help = "Time that VACUUMs ran."},
    [HISTOGRAM_SWAP_WAIT] = {.name = "swap_wait_seconds", .help = "Time that swaps waited."},
    [HISTOGRAM_SWAP_LOCK] = {.name = "swap_lock_seconds",
                             .help = "Time that swaps kept readers out."},
    [HISTOGRAM_MODEL_WAIT] = {.name = "model_wait_seconds", .help = "Waits for another build."},
};

void metrics_observe(enum histogram histogram, uint64_t ms)
{
    for (size_t i = 0; i < COUNT_OF(BUCKET_MS); i++)
        histograms[histogram].buckets[i] += ms <= BUCKET_MS[i];
    histograms[histogram].count++;
    histograms[histogram].sum_ms += ms;
}

static void render_family(struct buffer *text, const char *name, const char *help, const char *type)
{
    buffer_printf(text, "# HELP ddlgate_%s %s\n# TYPE ddlgate_%s %s\n", name, help, name, type);
}

static void render_histogram(struct buffer *text, size_t index)
{
    const char *name = histograms[index].name;
    uint64_t count = histograms[index].count;

    render_family(text, name, histograms[index].help, "histogram");
    for (size_t i = 0; i < COUNT_OF(BUCKET_MS); i++) {
        buffer_printf(text, "ddlgate_%s_bucket{le=\"%g\"} %" PRIu64 "\n", name,
                      (double)BUCKET_MS[i] / 1e3, histograms[index].buckets[i]);
    }
    buffer_printf(text, "ddlgate_%s_bucket{le=\"+Inf\"} %" PRIu64 "\n", name, count);
    buffer_printf(text, "ddlgate_%s_sum %.3f\n", name, (double)histograms[index].sum_ms / 1e3);
    buffer_printf(text, "ddlgate_%s_count %" PRIu64 "\n", name, count);
}

void metrics_render(struct buffer *text)
{
    metrics[METRIC_INSPECTION_BYTES] = budget_used();
    for (size_t i = METRIC_NONE + 1; i < METRIC_COUNT; i++) {
        const char *name = METRICS[i].name;

        if (METRICS[i].help)
            render_family(text, name, METRICS[i].help,
                          strstr(name, "_total") ? "counter" : "gauge");
        buffer_printf(text, "ddlgate_%s%s %" PRIu64 "\n", name, METRICS[i].labels, metrics[i]);
    }
    for (size_t i = 0; i < HISTOGRAM_COUNT; i++)
        render_histogram(text, i);
}
