#include "proxy/report/phrases.h"

#include "proxy/observe/log.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* How many models, blockers or kinds of loss a sentence names before it counts the rest. */
#define NAMED_LIMIT 3
#define KIND_LIMIT 6

/* The first row for an event is used whose {fields} the event all has. NULL is for any loss. */
static const struct {
    const char *event;
    const char *words;
} TEMPLATES[] = {
    {"restore_script",
     "To restore what was lost, run this on the database {database}: psql -f {path}"},
    {"restore_script", "To restore what was lost: psql -f {path}"},
    {"restore_script_failed", "the restore script could not be written: {reason}"},
    {"view_not_kept", "{kind} {name} was not kept: {reason}; {remedy}"},
    {"view_unreadable", "view {name} was kept, but its owner {owner} may not read {table}"},
    {"policy_not_kept", "policy {name} on {table} was not kept: {reason}"},
    {"policy_forced", "row security on {table} is forced: {hint}"},
    {"index_skipped", "index {name} on {table} was not created: {holder} has that name"},
    {"vacuum_failed", "a deferred VACUUM failed with {sqlstate}: {reason}"},
    {"vacuum_dropped", "a deferred VACUUM did not run: {reason}"},
    {"vacuum_finished", "the VACUUM of {table} failed with {outcome}"},
    {"vacuum_cancelled", "the VACUUM of {table} ended before it started, with {outcome}"},
    {"vacuum_unshared",
     "a VACUUM ran outside the shared mutex, because the lock database was away: {table}"},
    {"check_skipped", "the audit could not run: {reason}"},
    {"no_client", "{reason}; {hint}"},
    {"connection_failed", "{reason}"},
    {"login_refused", "the warehouse refused the login of {user} to {database}, with {sqlstate}"},
    {"command_failed", "{command} could not be run: {reason}"},
    {"index_missing", "{kind} on {table}: {sql}"},
    {"index_missing", "{kind} on {table}"},
    {NULL, "{kind} {name}"},
};

/* The size of the character at text, if it controls a terminal or reorders text. Otherwise 0. */
static size_t control_at(const unsigned char *text)
{
    if (text[0] == 0xc2 && text[1] >= 0x80 && text[1] < 0xa0)
        return 2;
    if (text[0] == 0xe2 && ((text[1] == 0x80 && text[2] >= 0xa8 && text[2] <= 0xae) ||
                            (text[1] == 0x81 && text[2] >= 0xa6 && text[2] <= 0xa9)))
        return 3;
    return iscntrl(text[0]) ? 1 : 0;
}

void phrase_text(struct buffer *out, const char *text)
{
    while (*text) {
        size_t control = control_at((const unsigned char *)text);

        buffer_add(out, control ? "?" : text, 1);
        text += MAX(control, 1);
    }
}

void phrase_duration(struct buffer *out, uint64_t ms)
{
    uint64_t seconds = ms / 1000;

    if (ms < 1000)
        buffer_printf(out, "%" PRIu64 "ms", ms);
    else if (seconds < 60)
        buffer_printf(out, "%" PRIu64 ".%" PRIu64 "s", seconds, ms % 1000 / 100);
    else if (seconds < 3600)
        buffer_printf(out, "%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    else
        buffer_printf(out, "%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds % 3600 / 60);
}

void phrase_count(struct buffer *out, uint64_t count, const char *singular, const char *plural)
{
    buffer_printf(out, "%" PRIu64 " %s", count, count == 1 ? singular : plural);
}

/* What goes before element number index in "a, b and c". */
static void add_separator(struct buffer *out, size_t index, size_t count)
{
    if (index)
        buffer_add_text(out, index + 1 == count ? " and " : ", ");
}

/* Names the first few elements of an array, and counts the rest. */
static void add_list(struct buffer *out, const json_t *array, size_t limit, phrase *add)
{
    size_t count = json_array_size(array);

    for (size_t i = 0; i < MIN(count, limit); i++) {
        add_separator(out, i, count);
        add(out, json_array_get(array, i));
    }
    if (count > limit)
        buffer_printf(out, " and %zu more", count - limit);
}

void phrase_node(struct buffer *out, const json_t *subject)
{
    const char *node = field_text(subject, "node");

    phrase_text(out, node ? node : "(no model)");
}

static bool nothing_connected(const json_t *document)
{
    json_t *warning;
    size_t index;

    json_array_foreach (json_object_get(document, "warnings"), index, warning) {
        if (event_named(field_text(warning, "event")) == EVENT_NO_CLIENT)
            return true;
    }
    return false;
}

void phrase_extent(struct buffer *out, const json_t *document)
{
    const json_t *totals = json_object_get(document, "totals");
    uint64_t tests = field_number(totals, "tests");
    uint64_t threads = field_number(document, "threads");

    if (nothing_connected(document))
        buffer_add_text(out, "Nothing connected to the proxy");
    else
        phrase_count(out, field_number(totals, "models"), "model", "models");
    if (tests) {
        buffer_add_text(out, " and ");
        phrase_count(out, tests, "test", "tests");
    }
    buffer_add_text(out, " in ");
    phrase_duration(out, field_number(document, "duration_ms"));
    if (threads > 1)
        buffer_printf(out, ", up to %" PRIu64 " at a time", threads);
}

void phrase_work(struct buffer *out, const json_t *document)
{
    const json_t *totals = json_object_get(document, "totals");
    const struct tally *done[TALLY_COUNT];
    size_t count = 0;

    for (size_t i = 0; i < TALLY_COUNT; i++) {
        if (field_number(totals, TALLIES[i].name))
            done[count++] = &TALLIES[i];
    }
    buffer_add_text(out, count ? "ddlgate " : "ddlgate changed nothing");
    for (size_t i = 0; i < count; i++) {
        add_separator(out, i, count);
        buffer_printf(out, "%s ", done[i]->verb);
        phrase_count(out, field_number(totals, done[i]->name), done[i]->singular, done[i]->plural);
    }
    buffer_add_text(out, ".");
}

/* Ends the sentence. A DO block's body is a literal, so its redacted text says only "do ?". */
static void add_forcing(struct buffer *out, const char *statement)
{
    if (!statement) {
        buffer_add_text(out, ".");
    } else if (strncasecmp(statement, "do ", strlen("do ")) == 0) {
        buffer_add_text(out, ", because a DO block forced it early.");
    } else {
        buffer_add_text(out, ", because this forced it early: ");
        phrase_text(out, statement);
    }
}

/* Only swaps are timed. The load of a seed, or a hook's ALTER TABLE, may hold a lock for longer. */
void phrase_lockout(struct buffer *out, const json_t *document)
{
    const json_t *longest = NULL;
    json_t *model;
    size_t index;

    json_array_foreach (json_object_get(document, "models"), index, model) {
        if (run_json_time(model, PERIOD_LOCK) > run_json_time(longest, PERIOD_LOCK))
            longest = model;
    }
    if (!longest)
        return;
    buffer_add_text(out, "Of the swaps, that of ");
    phrase_node(out, longest);
    buffer_add_text(out, " locked readers out longest, for ");
    phrase_duration(out, run_json_time(longest, PERIOD_LOCK));
    add_forcing(out, field_text(longest, "forced_by"));
}

static void add_failed_models(struct buffer *out, const json_t *document)
{
    json_t *failed = json_array();
    json_t *model;
    size_t index;

    json_array_foreach (json_object_get(document, "models"), index, model) {
        if (strcmp(field_text(model, "result"), "ok") != 0)
            json_array_append(failed, model);
    }
    if (json_array_size(failed)) {
        buffer_add_text(out, field_number(document, "exit_status") ? " " : "");
        add_list(out, failed, NAMED_LIMIT, phrase_node);
        buffer_add_text(out, " did not succeed.");
    }
    json_decref(failed);
}

void phrase_failure(struct buffer *out, const json_t *document)
{
    uint64_t status = field_number(document, "command_status");
    const char *failed_by = field_text(document, "failed_by");

    if (strcmp(field_text(document, "result"), "unfinished") == 0)
        buffer_add_text(out, "The run has not ended, or ddlgate was stopped before it could say.");
    else if (status)
        buffer_printf(out, "The command ended with status %" PRIu64 ".", status);
    else if (failed_by)
        buffer_printf(out, "The command succeeded, but %s fails the run.", failed_by);
    add_failed_models(out, document);
}

/* 1 index, 2 indexes, 2 policies, 2 foreign keys, 2 statistics. */
static void add_kind(struct buffer *out, const json_t *pair)
{
    const char *kind = field_text(pair, "kind");
    size_t length = strlen(kind);
    bool ies = length > 1 && kind[length - 1] == 'y' && kind[length - 2] != 'e';
    const char *ending = kind[length - 1] == 'x' ? "es" : kind[length - 1] == 's' ? "" : "s";
    char *plural = xformat("%.*s%s", (int)length - ies, kind, ies ? "ies" : ending);

    buffer_printf(out, "%" PRIu64 " ", field_number(pair, "count"));
    phrase_text(out, field_number(pair, "count") == 1 ? kind : plural);
    free(plural);
}

void phrase_losses(struct buffer *out, const json_t *document)
{
    const json_t *losses = json_object_get(document, "losses");
    json_t *by_kind = json_object();
    json_t *kinds = json_array();
    json_t *loss;
    size_t index;

    json_array_foreach (losses, index, loss) {
        const char *kind = field_text(loss, "kind");
        json_t *pair = json_object_get(by_kind, kind);

        if (!pair) {
            pair = json_pack("{s:s}", "kind", kind);
            json_object_set_new(by_kind, kind, pair);
            json_array_append(kinds, pair);
        }
        json_object_set_new(pair, "count",
                            json_integer((json_int_t)field_number(pair, "count") + 1));
    }
    if (json_array_size(losses)) {
        phrase_count(out, json_array_size(losses), "object was lost", "objects were lost");
        buffer_add_text(out, " (");
        add_list(out, kinds, KIND_LIMIT, add_kind);
        buffer_add_text(out, ")");
    }
    json_decref(kinds);
    json_decref(by_kind);
}

/* Returns false, having added nothing, if the event lacks one of the fields that words names. */
static bool fill_template(struct buffer *out, const char *words, const json_t *event)
{
    struct buffer text = {};
    bool complete = true;

    for (const char *open; complete && (open = strchr(words, '{'));) {
        size_t length = strcspn(open + 1, "}");
        const char *value = json_string_value(json_object_getn(event, open + 1, length));

        buffer_add(&text, words, (size_t)(open - words));
        buffer_add_text(&text, value ? value : "");
        complete = value;
        words = open + length + 2;
    }
    buffer_add_text(&text, words);
    if (complete)
        phrase_text(out, text.data);
    buffer_free(&text);
    return complete;
}

/* For an event that has no words of its own: its name and fields, as the log has them. */
static void add_as_logged(struct buffer *out, const json_t *event)
{
    static const char *const left_out[] = {"event", "at_ms", "node",    "conn",
                                           "pid",   "user",  "database"};
    json_t *fields = json_copy((json_t *)event);
    struct buffer text = {};

    for (size_t i = 0; i < COUNT_OF(left_out); i++)
        json_object_del(fields, left_out[i]);
    buffer_add_text(&text, field_text(event, "event"));
    log_add_fields(&text, fields);
    phrase_text(out, text.data);
    buffer_free(&text);
    json_decref(fields);
}

void phrase_event(struct buffer *out, const json_t *event)
{
    const char *name = field_text(event, "event");
    bool is_loss = EVENT_TYPES[event_named(name)].flags & EVENT_IS_LOSS;
    bool worded = false;

    for (size_t i = 0; i < COUNT_OF(TEMPLATES) && !worded; i++) {
        if (TEMPLATES[i].event ? strcmp(TEMPLATES[i].event, name) == 0 : is_loss)
            worded = fill_template(out, TEMPLATES[i].words, event);
    }
    if (!worded)
        add_as_logged(out, event);
    if (json_is_true(json_object_get(event, "allowed")))
        buffer_add_text(out, " (allowed)");
}

void phrase_awaited(struct buffer *out, const json_t *wait)
{
    static const char *const words[PERIOD_KIND_COUNT][2] = {
        [PERIOD_READERS] = {"readers of {object}", "readers"},
        [PERIOD_JOB] = {"another build of {object}", "another build"},
        [PERIOD_CATALOG] = {"another change to {object}", "another change to the catalog"},
        [PERIOD_MUTEX] = {"its turn to vacuum {object}", "its turn to vacuum"},
    };
    enum period_kind kind = run_json_kind(wait);

    if (!fill_template(out, words[kind][0], wait))
        buffer_add_text(out, words[kind][1]);
}

static void add_blocker(struct buffer *out, const json_t *blocker)
{
    struct buffer details = {};

    buffer_printf(out, "pid %" PRIu64, field_number(blocker, "pid"));
    if (!fill_template(&details, ", {node}", blocker)) {
        fill_template(&details, ", {application}", blocker);
        fill_template(&details, ", role {role}", blocker);
        fill_template(&details, ", vacuuming {table}", blocker);
        if (field_number(blocker, "age_ms")) {
            buffer_add_text(&details, ", ");
            phrase_duration(&details, field_number(blocker, "age_ms"));
            buffer_add_text(&details, " old");
        }
    }
    if (details.length)
        buffer_printf(out, " (%s)", details.data + strlen(", "));
    buffer_free(&details);
}

void phrase_blockers(struct buffer *out, const json_t *wait)
{
    add_list(out, json_object_get(wait, "blockers"), NAMED_LIMIT, add_blocker);
}
