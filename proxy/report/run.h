/*
 * What exec remembers of a run, gathered from events. A model has a build for each connection that
 * worked on it, and a build has periods. Times are milliseconds since the run began.
 */
#pragma once

#include "proxy/observe/events.h"

#include <uthash.h>

enum period_kind {
    PERIOD_BUILD, /* these two are not recorded: they are the time that other periods leave */
    PERIOD_HOOKS,
    PERIOD_ANALYZE,
    PERIOD_READERS,
    PERIOD_JOB,
    PERIOD_CATALOG,
    PERIOD_MUTEX,
    PERIOD_LOCK,
    PERIOD_VACUUM,
    PERIOD_KIND_COUNT,
};

extern const char *const PERIOD_NAMES[PERIOD_KIND_COUNT];

static inline bool period_is_wait(enum period_kind kind)
{
    return kind >= PERIOD_READERS && kind <= PERIOD_MUTEX;
}

/* A kind of work that the report counts, and the words for it. */
struct tally {
    const char *name;
    enum event event;
    const char *field; /* that holds the amount; NULL if each event counts one */
    const char *verb;
    const char *singular;
    const char *plural;
};

#define TALLY_COUNT 8
extern const struct tally TALLIES[TALLY_COUNT];

#define NEVER UINT64_MAX

struct period {
    enum period_kind kind;
    uint64_t start;
    uint64_t end;     /* NEVER while it lasts */
    json_t *object;   /* the name of the table or catalog object, or NULL */
    json_t *blockers; /* an array, or NULL */
    struct build *build;
    struct period *earlier; /* the connection's previous wait, while neither has its final time */
    struct period *prev, *next;
};

/* Each is worse than the one before. */
enum build_result {
    BUILD_OK,
    BUILD_UNFINISHED,
    BUILD_FAILED,
};

struct build {
    struct model *model;
    bool background; /* work that no thread of dbt's waited for; it lasts as long as its periods */
    enum build_result result;
    uint64_t start;
    uint64_t hooks_start; /* these two may be NEVER */
    uint64_t committed;
    uint64_t end;
    uint64_t idle; /* from its end until the next build in its lane, or the end of the run */
    unsigned lane; /* from 1, among background builds or among the others */
    struct period *periods;
    struct build *prev, *next;
    struct build *prev_of_model, *next_of_model;
};

struct model {
    char *node; /* empty for statements that name no model */
    struct build *builds;
    uint64_t tallies[TALLY_COUNT];
    uint64_t losses;
    json_t *forced_by;
    UT_hash_handle hh;
};

struct run {
    uint64_t origin; /* by event_clock_ms() */
    uint64_t duration;
    unsigned threads;
    unsigned background_lanes;
    struct model *models;
    struct build *builds;
    struct session *sessions;
    json_t *losses; /* these three are arrays of events */
    json_t *warnings;
    json_t *restore_scripts;
};

struct run *run_new(uint64_t origin);
void run_record(struct run *run, const struct record *record);

/* Ends whatever still lasts. at_ms is by event_clock_ms(). */
void run_close(struct run *run, uint64_t at_ms);
void run_free(struct run *run);
