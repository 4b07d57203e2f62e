#include "proxy/relay/rule_reports.h"

#include "base/budget.h"
#include "parser/redact.h"
#include "proxy/config/settings.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/wire/message.h"
#include "rules/engine/plan.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <utlist.h>

/* For one statement. Past it, our SQL still does its work, but that is not logged. */
#define REPORT_BYTES_LIMIT (16 * MIB)

/* Reports of this name are gathered into one rewrite event for each statement. */
#define REPORT_RAN "ran"

struct rule_report {
    struct txn_item item;
    struct conn *conn;
    enum event event;
    json_t *fields;
    const struct statement *subject; /* only until it is confirmed */
    bool awaits_commit;
    uint64_t raised_at;
    size_t bytes;
    struct rule_report *prev, *next;
};

static bool is_word(const char *text)
{
    return text && *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_")];
}

static json_t *decode(const char *hex)
{
    long length = 0;
    unsigned char *bytes = OPENSSL_hexstr2buf(hex, &length);
    char *text = xstrndup(bytes ? (char *)bytes : "", bytes ? (size_t)length : 0);

    log_sanitize_text(text, true); /* a SQL_ASCII database holds any bytes */
    json_t *fields = json_loads(text, 0, NULL);
    free(text);
    OPENSSL_free(bytes);
    return fields;
}

/* A trigger can raise a notice like ours. It must not break a log line, or speak for another. */
static void drop_foreign_fields(json_t *fields)
{
    static const char *const ours[] = {"event", "when", "conn", "pid", "user", "database", "node"};
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe (fields, next, key, value) {
        if (!is_word(key) || json_is_null(value))
            json_object_del(fields, key);
    }
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        json_object_del(fields, ours[i]);
}

static void redact_field(json_t *fields, const char *key)
{
    const char *sql = field_text(fields, key);
    char *redacted = sql ? redact_text(sql) : NULL;

    json_object_del(fields, key);
    json_object_set_new(fields, key, log_sql(redacted));
    free(redacted);
}

static void free_report(struct rule_report *report)
{
    budget_release(report->bytes);
    json_decref(report->fields);
    free(report);
}

static void emit(struct rule_report *report)
{
    /* Our SQL raises this soon after it has got the lock, which is then held up to the commit. */
    if (report->event == EVENT_SWAP_FINISHED)
        json_object_set_new(report->fields, "locked_ms",
                            json_integer((json_int_t)(field_number(report->fields, "locked_ms") +
                                                      now() - report->raised_at)));
    conn_emit(report->conn, report->event, json_incref(report->fields));
    free_report(report);
}

static void on_fate(struct txn_item *item, enum fate fate)
{
    struct rule_report *report = CONTAINER_OF(item, struct rule_report, item);

    (fate == FATE_COMMITTED || fate == FATE_PREPARED ? emit : free_report)(report);
}

/* Takes over fields. */
static struct rule_report *new_report(const struct rule_reports *reports, enum event event,
                                      json_t *fields)
{
    struct rule_report *report = xalloc(sizeof(*report));

    report->item.on_fate = on_fate;
    report->conn = reports->conn;
    report->event = event;
    report->fields = fields;
    report->raised_at = now();
    json_object_set_new(fields, "node", log_text(reports->node));
    return report;
}

static void add(struct rule_reports *reports, json_t *fields, size_t bytes,
                const struct statement *subject)
{
    const char *name = field_text(fields, "event");
    const char *when = field_text(fields, "when");
    bool at_once = when && strcmp(when, "now") == 0;
    bool awaits_commit = when && strcmp(when, "commit") == 0;
    enum event event = EVENT_REWRITE;

    if (!name || (strcmp(name, REPORT_RAN) != 0 && !event_from_sql(name, &event))) {
        json_decref(fields);
        return;
    }
    drop_foreign_fields(fields);
    redact_field(fields, "sql");
    redact_field(fields, "forced_by");

    struct rule_report *report = new_report(reports, event, fields);
    report->subject = subject;
    report->awaits_commit = awaits_commit;
    budget_charge(report->bytes = bytes);
    if (at_once && event != EVENT_REWRITE) {
        reports->waiting |= event == EVENT_SWAP_WAITING || event == EVENT_MODEL_WAITING;
        emit(report);
    } else {
        reports->bytes += bytes;
        DL_APPEND(reports->fresh, report);
    }
}

bool rule_reports_take(struct rule_reports *reports, struct slice notice,
                       const struct statement *subject)
{
    if (strcmp(message_field(notice, FIELD_SQLSTATE), SQLSTATE_REPORT) != 0)
        return false;
    if (reports->bytes < REPORT_BYTES_LIMIT)
        add(reports, decode(message_field(notice, FIELD_MESSAGE)), notice.length, subject);
    return true;
}

json_t *rule_reports_decode(struct slice notice)
{
    bool is_report = strcmp(message_field(notice, FIELD_SQLSTATE), SQLSTATE_REPORT) == 0;

    return is_report ? decode(message_field(notice, FIELD_MESSAGE)) : NULL;
}

bool rule_reports_take_inventory(struct rule_reports *reports, struct slice notice)
{
    json_t *fields = rule_reports_decode(notice);
    const char *text = field_text(fields, "text");
    bool is_piece = text != NULL;

    if (is_piece)
        inventory_add_piece(&reports->inventory, text,
                            json_is_true(json_object_get(fields, "continues")));
    json_decref(fields);
    return is_piece;
}

void rule_reports_end_wait(struct rule_reports *reports)
{
    if (reports->waiting)
        emit(new_report(reports, EVENT_WAIT_ENDED, json_object()));
    reports->waiting = false;
}

/* Gathers what ran for the subject of the first report. */
static void confirm_rewrite(struct rule_reports *reports)
{
    const struct statement *subject = reports->fresh->subject;
    char *redacted = subject ? statement_redacted(subject) : NULL;
    json_t *ran = settings.log_sql == LOG_SQL_NONE ? NULL : json_array();
    struct rule_report *report;
    struct rule_report *next;
    int freed = 0;

    DL_FOREACH_SAFE (reports->fresh, report, next) {
        if (report->event != EVENT_REWRITE || report->subject != subject)
            continue;
        json_array_append(ran, json_object_get(report->fields, "sql"));
        freed++;
        DL_DELETE(reports->fresh, report);
        free_report(report);
    }
    emit(new_report(
        reports, EVENT_REWRITE,
        json_pack("{s:i,s:o*,s:o*}", "freed", freed, "statement", log_sql(redacted), "ran", ran)));
    report = new_report(reports, EVENT_REWRITE_COMMITTED, json_pack("{s:i}", "freed", freed));
    txn_store_add(reports->store, &report->item);
    free(redacted);
}

void rule_reports_confirm(struct rule_reports *reports)
{
    for (struct rule_report *report; (report = reports->fresh);) {
        if (report->event == EVENT_REWRITE) {
            confirm_rewrite(reports);
            continue;
        }
        DL_DELETE(reports->fresh, report);
        if (report->awaits_commit)
            txn_store_add(reports->store, &report->item);
        else
            emit(report);
    }
    inventory_confirm(&reports->inventory, reports->store, reports->node);
    reports->bytes = 0;
}

void rule_reports_discard(struct rule_reports *reports)
{
    struct rule_report *report;
    struct rule_report *next;

    rule_reports_end_wait(reports);
    DL_FOREACH_SAFE (reports->fresh, report, next)
        free_report(report);
    inventory_discard(&reports->inventory);
    reports->fresh = NULL;
    reports->bytes = 0;
}
