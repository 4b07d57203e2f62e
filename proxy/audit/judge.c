#include "proxy/audit/judge.h"

#include "parser/redact.h"
#include "proxy/audit/restore.h"
#include "proxy/config/settings.h"
#include "proxy/observe/log.h"

#include <stdlib.h>

struct losses {
    const struct doubt **doubts;
    size_t count;
    json_t *seen; /* a set of descriptions */
};

static enum event event_of(const struct doubt *doubt)
{
    if (doubt_is(doubt, "index"))
        return EVENT_INDEX_MISSING;
    if (json_is_true(json_object_get(doubt->item, "cascaded")) &&
        (doubt_is(doubt, "view") || doubt_is(doubt, "materialized view") ||
         doubt_is(doubt, "foreign key")))
        return EVENT_CASCADE_DROPPED;
    return EVENT_OBJECT_MISSING;
}

static void report_loss(const struct doubt *doubt)
{
    static const char *const shown[] = {"kind", "type", "name", "table"};
    const char *sql = field_text(doubt->item, "sql");
    char *redacted = sql ? redact_text(sql) : NULL;
    json_t *fields = json_copy(doubt->origin);

    for (size_t i = 0; i < COUNT_OF(shown); i++)
        json_object_set(fields, shown[i], json_object_get(doubt->item, shown[i]));
    json_object_set_new(fields, "sql", log_sql(redacted));
    if (loss_set_has(settings.rules.allowed_losses, field_text(doubt->item, "kind")))
        json_object_set_new(fields, "allowed", json_true());
    event_emit(event_of(doubt), fields);
    free(redacted);
}

/* A relation that is rebuilt twice in a run can lose the same thing twice. */
static void add_once(struct losses *losses, const struct doubt *doubt)
{
    const char *sql = field_text(doubt->item, "sql");
    char *description = xformat("%s %s", field_text(doubt->item, "kind"),
                                sql ? sql : field_text(doubt->item, "name"));

    if (!json_object_get(losses->seen, description)) {
        json_object_set_new(losses->seen, description, json_true());
        losses->doubts[losses->count++] = doubt;
    }
    free(description);
}

/* What is missing or homeless, in the order of noting. Of two alike, the later one counts. */
static struct losses collect(const struct ledger *ledger, uint64_t noted_by)
{
    size_t count = 0;
    const struct doubt **all = xalloc((ledger_count(ledger) + 1) * sizeof(const struct doubt *));
    struct losses losses = {xalloc((ledger_count(ledger) + 1) * sizeof(const struct doubt *)), 0,
                            json_object()};

    for (const struct doubt *doubt = ledger->doubts; doubt && doubt->noted_at <= noted_by;
         doubt = doubt->hh.next) {
        if (doubt->finding == FINDING_MISSING || doubt->finding == FINDING_HOMELESS)
            all[count++] = doubt;
    }
    while (count)
        add_once(&losses, all[--count]);
    for (size_t i = 0; i < losses.count; i++)
        all[i] = losses.doubts[losses.count - 1 - i];
    free(losses.doubts);
    losses.doubts = all;
    return losses;
}

static void report_unchecked(struct ledger *ledger, uint64_t noted_by, bool whatever_was_found)
{
    const struct doubt *first = NULL;
    json_int_t count = 0;

    for (struct doubt *doubt = ledger->doubts; doubt && doubt->noted_at <= noted_by;
         doubt = doubt->hh.next) {
        if (doubt->told_unknown || (doubt->finding != FINDING_UNKNOWN && !whatever_was_found))
            continue;
        doubt->told_unknown = true;
        first = first ? first : doubt;
        count++;
    }
    if (!first)
        return;
    json_t *fields = json_copy(first->origin);
    bool answered = *ledger->sqlstate && !whatever_was_found;

    json_object_update_new(fields,
                           json_pack("{s:I,s:s,s:s}", "count", count, "sqlstate",
                                     answered ? ledger->sqlstate : "08006", "reason",
                                     answered ? "the warehouse answered with an error"
                                              : "the connection to the warehouse ended first"));
    event_emit(EVENT_CHECK_SKIPPED, fields);
}

void judge_postpone(struct ledger *ledger)
{
    report_unchecked(ledger, UINT64_MAX, true);
}

void judge(struct ledger *ledger, uint64_t noted_by, bool is_final)
{
    struct losses losses = collect(ledger, noted_by);
    size_t reported = 0;
    struct doubt *doubt;
    struct doubt *next;

    for (size_t i = 0; i < losses.count; i++) {
        if (losses.doubts[i]->finding == FINDING_MISSING) {
            report_loss(losses.doubts[i]);
            reported++;
        }
    }
    event_emit(EVENT_AUDIT_FINISHED, NULL);
    if (reported)
        restore_write_script(losses.doubts, losses.count);
    report_unchecked(ledger, noted_by, false);
    free(losses.doubts);
    json_decref(losses.seen);

    HASH_ITER (hh, ledger->doubts, doubt, next) {
        if (doubt->noted_at <= noted_by && (is_final || doubt->finding != FINDING_UNKNOWN))
            ledger_remove(ledger, doubt);
    }
}
