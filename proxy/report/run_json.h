/*
 * A run as the JSON that docs/report.md specifies. The summary and the HTML page are made from this
 * document alone, so the three always agree.
 */
#pragma once

#include "proxy/report/run.h"

#define RUN_JSON_VERSION 1

struct ending {
    bool finished; /* if not, the rest is unknown */
    int command_status;
    int exit_status;
    const char *failed_by; /* the event for which ddlgate fails the run, or NULL */
};

/* The run must be closed. started_at is its time of day, as the log writes times. */
json_t *run_json_of(struct run *run, const char *started_at, const struct ending *ending);

/* The milliseconds of one kind of period in a model, or in the totals. */
uint64_t run_json_time(const json_t *owner, enum period_kind kind);

/* The kind of a period or a wait. */
enum period_kind run_json_kind(const json_t *period);
