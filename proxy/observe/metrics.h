/* Counters, gauges and histograms, and their Prometheus text. docs/log.md lists them. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

enum metric {
    METRIC_CONNECTIONS,
    METRIC_CONNECTIONS_TOTAL,
    METRIC_CONNECTIONS_REFUSED,
    METRIC_BYTES_FROM_CLIENTS,
    METRIC_BYTES_FROM_WAREHOUSE,
    METRIC_STATEMENTS_PARSED,
    METRIC_STATEMENTS_REJECTED,
    METRIC_STATEMENTS_SEARCHED,
    METRIC_STATEMENTS_UNREAD,
    METRIC_INSPECTION_BYTES,
    METRIC_REWRITES,
    METRIC_INDEXES_FREED,
    METRIC_INDEXES_MISSING,
    METRIC_DROP_RETRIES,
    METRIC_VACUUM_WAITING,
    METRIC_VACUUM_RUNNING,
    METRIC_VACUUM_OLDEST_WAIT,
    METRIC_VACUUM_OWED,
    METRIC_VACUUM_RETRIES,
    METRIC_VACUUM_OWED_FAILED,
    METRIC_LOCK_DATABASE_CONFIGURED,
    METRIC_LOCK_DATABASE_UP,
    METRIC_LOG_DROPPED,
    METRIC_COUNT,
};

enum histogram {
    HISTOGRAM_VACUUM_WAIT,
    HISTOGRAM_VACUUM_RUN,
    HISTOGRAM_COUNT,
};

/* These are the only copy of each count. Limits, draining and exec's status read them too. */
extern uint64_t metrics[METRIC_COUNT];

/* Counts an event that a rule has named, if some metric is the number of those. */
void metrics_count_event(const char *event);
void metrics_observe(enum histogram histogram, uint64_t ms);
void metrics_render(struct buffer *text);
