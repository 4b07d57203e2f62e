#include "proxy/report/run.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* For one wait. Under readers that always overlap, every reminder names new ones. */
#define BLOCKER_LIMIT 32

const char *const PERIOD_NAMES[PERIOD_KIND_COUNT] = {
    [PERIOD_BUILD] = "build",     [PERIOD_HOOKS] = "hooks", [PERIOD_ANALYZE] = "analyze",
    [PERIOD_READERS] = "readers", [PERIOD_JOB] = "job",     [PERIOD_CATALOG] = "catalog",
    [PERIOD_MUTEX] = "mutex",     [PERIOD_LOCK] = "lock",   [PERIOD_VACUUM] = "vacuum",
};

const struct tally TALLIES[TALLY_COUNT] = {
    {"swaps", EVENT_SWAP_FINISHED, NULL, "swapped", "relation", "relations"},
    {"indexes_freed", EVENT_REWRITE_COMMITTED, "freed", "freed", "index name", "index names"},
    {"views_kept", EVENT_VIEW_KEPT, "count", "kept", "view", "views"},
    {"policies_kept", EVENT_POLICY_KEPT, "count", "kept", "policy", "policies"},
    {"analyzed", EVENT_ANALYZED, NULL, "analyzed", "table", "tables"},
    {"columns_widened", EVENT_COLUMN_WIDENED, NULL, "widened", "column", "columns"},
    {"refreshed", EVENT_REFRESHED, NULL, "refreshed", "materialized view", "materialized views"},
    {"vacuums", EVENT_VACUUM_FINISHED, NULL, "ran", "VACUUM", "VACUUMs"},
};

/* An open connection. */
struct session {
    uint64_t conn;
    uint64_t pid;
    struct build *build;
    struct build *background;
    struct period *wait; /* the latest that was announced and has not been given its final time */
    UT_hash_handle hh;
};

/* One event, with its connection and its time in the run. */
struct moment {
    struct run *run;
    struct session *session;
    json_t *fields;
    uint64_t at;
};

static uint64_t before(uint64_t time, uint64_t length)
{
    return time - MIN(time, length);
}

static struct session *session_of(struct run *run, const json_t *fields)
{
    uint64_t conn = field_number(fields, "conn");
    struct session *session;

    HASH_FIND(hh, run->sessions, &conn, sizeof(conn), session);
    if (!session) {
        session = xalloc(sizeof(*session));
        session->conn = conn;
        HASH_ADD(hh, run->sessions, conn, sizeof(conn), session);
    }
    session->pid = field_number(fields, "pid");
    return session;
}

static struct model *model_of(const struct moment *moment)
{
    const char *node = field_text(moment->fields, "node");
    struct model *model;

    node = node ? node : "";
    HASH_FIND_STR(moment->run->models, node, model);
    if (!model) {
        model = xalloc(sizeof(*model));
        model->node = xstrdup(node);
        HASH_ADD_STR(moment->run->models, node, model);
    }
    return model;
}

static struct build *add_build(const struct moment *moment, bool background)
{
    struct build *build = xalloc(sizeof(*build));

    build->model = model_of(moment);
    build->background = background;
    build->start = moment->at;
    build->hooks_start = build->committed = NEVER;
    DL_APPEND(moment->run->builds, build);
    DL_APPEND2(build->model->builds, build, prev_of_model, next_of_model);
    return build;
}

/* A deferred VACUUM can run after its model has ended, or during the connection's next model. */
static struct build *build_of(const struct moment *moment)
{
    struct session *session = moment->session;
    const struct model *model = model_of(moment);

    if (session->build && session->build->model == model)
        return session->build;
    if (!session->background || session->background->model != model)
        session->background = add_build(moment, true);
    return session->background;
}

static void end_build(struct session *session, uint64_t at, enum build_result result)
{
    if (!session->build)
        return;
    session->build->end = at;
    session->build->result = result;
    session->build = NULL;
}

static struct period *add_period(const struct moment *moment, enum period_kind kind, uint64_t start,
                                 uint64_t end)
{
    struct period *period = xalloc(sizeof(*period));
    json_t *object = json_object_get(moment->fields, kind == PERIOD_CATALOG ? "object" : "table");

    period->kind = kind;
    period->start = start;
    period->end = end;
    period->object = json_is_string(object) ? json_incref(object) : NULL;
    period->build = build_of(moment);
    DL_APPEND(period->build->periods, period);
    return period;
}

static void free_period(struct period *period)
{
    json_decref(period->object);
    json_decref(period->blockers);
    free(period);
}

static void add_blocker(struct period *wait, json_t *blocker)
{
    json_t *known;
    size_t index;

    if (!field_number(blocker, "pid") || json_array_size(wait->blockers) == BLOCKER_LIMIT)
        return;
    json_array_foreach (wait->blockers, index, known) {
        if (field_number(known, "pid") == field_number(blocker, "pid"))
            return;
    }
    if (!wait->blockers)
        wait->blockers = json_array();
    json_array_append(wait->blockers, blocker);
}

/* Reads a blocker from the fields that begin with prefix. It may be a model of this very run. */
static void note_blocker(const struct moment *moment, const json_t *fields, const char *prefix)
{
    static const char *const keys[] = {"pid", "role", "application", "age_ms", "table"};
    json_t *blocker = json_object();

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        char *key = xformat("%s%s", prefix, keys[i]);
        json_t *value = json_object_get(fields, key);

        if (json_is_number(value) || json_string_length(value))
            json_object_set(blocker, keys[i], value);
        free(key);
    }
    for (const struct session *other = moment->run->sessions; other; other = other->hh.next) {
        if (other->build && other->pid == field_number(blocker, "pid"))
            json_object_set_new(blocker, "node", json_string(other->build->model->node));
    }
    add_blocker(moment->session->wait, blocker);
    json_decref(blocker);
}

static void end_wait(struct session *session, uint64_t at)
{
    if (session->wait)
        session->wait->end = MIN(session->wait->end, at);
}

/* For a wait's first announcement, and for each reminder. */
static void on_waiting(const struct moment *moment, enum period_kind kind)
{
    struct session *session = moment->session;
    uint64_t start = before(moment->at, field_number(moment->fields, "waited_ms"));
    struct period *latest = session->wait;
    json_t *blocker;
    size_t index;

    if (latest && latest->kind == kind && latest->end > start) {
        latest->end = NEVER;
    } else {
        end_wait(session, moment->at);
        session->wait = add_period(moment, kind, start, NEVER);
        session->wait->earlier = latest;
    }
    note_blocker(moment, moment->fields, "holder_");
    json_array_foreach (json_object_get(moment->fields, "blockers"), index, blocker)
        note_blocker(moment, blocker, "");
}

/* The event has the wait's final time, which replaces whatever was announced of it. */
static void on_waited(const struct moment *moment, enum period_kind kind, uint64_t end)
{
    struct session *session = moment->session;
    uint64_t start = before(end, field_number(moment->fields, "waited_ms"));
    struct period *wait = start < end ? add_period(moment, kind, start, end) : NULL;

    end_wait(session, moment->at);
    for (struct period **link = &session->wait; *link && (*link)->end > start;) {
        struct period *announced = *link;

        if (announced->kind != kind) {
            link = &announced->earlier;
            continue;
        }
        for (size_t i = 0; wait && i < json_array_size(announced->blockers); i++)
            add_blocker(wait, json_array_get(announced->blockers, i));
        *link = announced->earlier;
        DL_DELETE(announced->build->periods, announced);
        free_period(announced);
    }
}

/* Records work that ends now and took as long as field says. Returns when the work started. */
static uint64_t on_worked(const struct moment *moment, enum period_kind kind, const char *field)
{
    uint64_t start = before(moment->at, field_number(moment->fields, field));

    return add_period(moment, kind, start, moment->at)->start;
}

static void on_swap_finished(const struct moment *moment)
{
    struct model *model = model_of(moment);
    json_t *forced_by = json_object_get(moment->fields, "forced_by");

    on_waited(moment, PERIOD_READERS, on_worked(moment, PERIOD_LOCK, "locked_ms"));
    if (!model->forced_by && json_is_string(forced_by))
        model->forced_by = json_incref(forced_by);
}

static void close_session(struct session *session, uint64_t at)
{
    end_wait(session, at);
    end_build(session, at, BUILD_UNFINISHED);
    free(session);
}

static void update_timeline(const struct moment *moment, enum event event)
{
    struct session *session = moment->session;
    bool failed = json_is_true(json_object_get(moment->fields, "failed"));

    switch (event) {
    case EVENT_MODEL_STARTED:
        end_build(session, moment->at, BUILD_OK);
        session->build = add_build(moment, false);
        break;
    case EVENT_HOOKS_STARTED:
        if (session->build)
            session->build->hooks_start = MIN(session->build->hooks_start, moment->at);
        break;
    case EVENT_MODEL_COMMITTED:
        if (session->build)
            session->build->committed = moment->at;
        break;
    case EVENT_MODEL_ENDED:
        end_build(session, moment->at, failed ? BUILD_FAILED : BUILD_OK);
        break;
    case EVENT_SWAP_WAITING:
        on_waiting(moment, PERIOD_READERS);
        break;
    case EVENT_MODEL_WAITING:
        on_waiting(moment, PERIOD_JOB);
        break;
    case EVENT_VACUUM_QUEUED:
    case EVENT_VACUUM_WAITING:
        on_waiting(moment, PERIOD_MUTEX);
        break;
    case EVENT_WAIT_ENDED:
        end_wait(session, moment->at);
        break;
    case EVENT_SWAP_FINISHED:
        on_swap_finished(moment);
        break;
    case EVENT_MODEL_WAITED:
        on_waited(moment, PERIOD_JOB, moment->at);
        break;
    case EVENT_CATALOG_WAITED:
        on_waited(moment, PERIOD_CATALOG, moment->at);
        break;
    case EVENT_VACUUM_CANCELLED:
        on_waited(moment, PERIOD_MUTEX, moment->at);
        break;
    case EVENT_VACUUM_FINISHED:
        on_waited(moment, PERIOD_MUTEX, on_worked(moment, PERIOD_VACUUM, "ran_ms"));
        break;
    case EVENT_ANALYZED:
        on_worked(moment, PERIOD_ANALYZE, "ran_ms");
        break;
    case EVENT_CONNECTION_CLOSED:
        HASH_DEL(moment->run->sessions, session);
        close_session(session, moment->at);
        break;
    default:
        break;
    }
}

static void count_work(const struct moment *moment, enum event event)
{
    for (size_t i = 0; i < TALLY_COUNT; i++) {
        const char *field = TALLIES[i].field;

        if (TALLIES[i].event == event)
            model_of(moment)->tallies[i] += field ? field_number(moment->fields, field) : 1;
    }
}

/* Keeps a warning or an error, with the fields that the log gives it. */
static void keep_event(const struct moment *moment, enum event event)
{
    json_t *kept =
        json_pack("{s:s,s:I}", "event", EVENT_TYPES[event].name, "at_ms", (json_int_t)moment->at);
    json_t *list = moment->run->warnings;

    json_object_update_missing(kept, moment->fields);
    if (event == EVENT_RESTORE_SCRIPT) {
        list = moment->run->restore_scripts;
    } else if (EVENT_TYPES[event].flags & EVENT_IS_LOSS) {
        list = moment->run->losses;
        model_of(moment)->losses++;
        if (!json_string_length(json_object_get(kept, "kind")))
            json_object_set_new(kept, "kind",
                                json_string(event == EVENT_INDEX_MISSING ? "index" : "object"));
    }
    json_array_append_new(list, kept);
}

struct run *run_new(uint64_t origin)
{
    struct run *run = xalloc(sizeof(*run));

    run->origin = origin;
    run->losses = json_array();
    run->warnings = json_array();
    run->restore_scripts = json_array();
    return run;
}

void run_record(struct run *run, const struct record *record)
{
    const struct moment moment = {run, session_of(run, record->fields), record->fields,
                                  before(record->at_ms, run->origin)};

    if (record->level < LEVEL_WARN)
        count_work(&moment, record->event);
    else if (!(EVENT_TYPES[record->event].flags & EVENT_IS_PASSING))
        keep_event(&moment, record->event);
    update_timeline(&moment, record->event);
}

void run_close(struct run *run, uint64_t at_ms)
{
    struct session *session = run->sessions;

    run->duration = before(at_ms, run->origin);
    HASH_CLEAR(hh, run->sessions);
    for (struct session *next; session; session = next) {
        next = session->hh.next;
        close_session(session, run->duration);
    }
}

void run_free(struct run *run)
{
    struct model *model = run->models;

    HASH_CLEAR(hh, run->models);
    for (struct model *next; model; model = next) {
        next = model->hh.next;
        json_decref(model->forced_by);
        free(model->node);
        free(model);
    }
    for (struct build *build = run->builds, *next; build; build = next) {
        next = build->next;
        for (struct period *period = build->periods, *later; period; period = later) {
            later = period->next;
            free_period(period);
        }
        free(build);
    }
    json_decref(run->losses);
    json_decref(run->warnings);
    json_decref(run->restore_scripts);
    free(run);
}
