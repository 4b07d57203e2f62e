#include "proxy/relay/reports.h"

#include "parser/redact.h"
#include "proxy/config/settings.h"
#include "proxy/wire/message.h"
#include "rules/plan.h"

#include <openssl/crypto.h>
#include <stdlib.h>

/* For one statement or transaction. The rest still run, but are not logged. */
#define REPORT_BYTES_LIMIT (4 * MIB)

static void forget(json_t **value)
{
    json_decref(*value);
    *value = NULL;
}

/* Takes over report, which may be NULL. */
static void keep(json_t **list, json_t *report)
{
    if (!*list)
        *list = json_array();
    json_array_append_new(*list, report);
}

static const char *event_of(const json_t *report)
{
    return json_string_value(json_object_get(report, "event"));
}

static bool is_word(const char *text)
{
    return text && *text && !text[strspn(text, "abcdefghijklmnopqrstuvwxyz_")];
}

/* A trigger can raise a notice like ours. It must not break a log line, or speak for another. */
static bool is_well_formed(json_t *report)
{
    static const char *const ours[] = {"conn", "pid", "user", "database", "node"};
    const char *key;
    json_t *value;

    json_object_foreach (report, key, value) {
        if (!is_word(key))
            return false;
    }
    for (size_t i = 0; i < COUNT_OF(ours); i++)
        json_object_del(report, ours[i]);
    return is_word(event_of(report));
}

static json_t *decode(const char *hex)
{
    long length = 0;
    unsigned char *bytes = OPENSSL_hexstr2buf(hex, &length);
    char *text = xstrndup(bytes ? (char *)bytes : "", bytes ? (size_t)length : 0);

    log_sanitize_text(text, true); /* a SQL_ASCII database holds any bytes */
    json_t *report = json_loads(text, 0, NULL);
    free(text);
    OPENSSL_free(bytes);
    if (!is_well_formed(report))
        forget(&report);
    return report;
}

bool reports_take(struct reports *reports, struct slice notice)
{
    if (strcmp(message_field(notice, FIELD_SQLSTATE), REPORT_SQLSTATE) != 0)
        return false;
    if (!reports->fresh && !reports->uncommitted)
        reports->bytes = 0;
    reports->bytes += notice.length;
    if (reports->bytes <= REPORT_BYTES_LIMIT)
        keep(&reports->fresh, decode(message_field(notice, FIELD_MESSAGE)));
    return true;
}

static json_t *redacted_sql(const json_t *report)
{
    const char *sql = json_string_value(json_object_get(report, "sql"));
    char *redacted = sql ? redact_text(sql) : NULL;
    json_t *value = log_sql(redacted);

    free(redacted);
    return value;
}

static void log_warning(const struct conn *conn, json_t *report)
{
    enum event event;

    if (!event_from_sql(event_of(report), &event))
        return;
    json_t *fields = json_copy(report);
    json_t *sql = redacted_sql(report);

    json_object_del(fields, "event");
    json_object_del(fields, "sql");
    json_object_set_new(fields, "sql", sql);
    conn_emit(conn, event, fields);
}

/* Takes over ran. */
static void log_rewrite(const struct conn *conn, const char *redacted, json_t *ran, unsigned count)
{
    if (settings.log_sql == LOG_SQL_NONE)
        forget(&ran);
    conn_emit(conn, EVENT_REWRITE,
              json_pack("{s:i,s:o*,s:o*}", "freed", (int)count, "statement", log_sql(redacted),
                        "ran", ran));
}

void reports_on_success(struct reports *reports, const struct conn *conn, const char *redacted)
{
    json_t *ran = json_array();
    unsigned count = 0;
    size_t index;
    json_t *report;

    json_array_foreach (reports->fresh, index, report) {
        if (strcmp(event_of(report), REPORT_RAN) == 0) {
            json_array_append_new(ran, redacted_sql(report));
            count++;
        } else if (json_object_del(report, "on_commit") == 0) {
            keep(&reports->uncommitted, json_incref(report));
        } else {
            log_warning(conn, report);
        }
    }
    if (count)
        log_rewrite(conn, redacted, ran, count);
    else
        json_decref(ran);
    forget(&reports->fresh);
}

void reports_on_transaction(struct reports *reports, const struct conn *conn,
                            enum transaction_event event)
{
    size_t index;
    json_t *report;

    if (event == TRANSACTION_COMMITTED) {
        json_array_foreach (reports->uncommitted, index, report)
            log_warning(conn, report);
    }
    if (event != TRANSACTION_GOES_ON && event != TRANSACTION_RECOVERED)
        forget(&reports->uncommitted);
    if (event == TRANSACTION_FAILED)
        forget(&reports->fresh);
}

void reports_free(struct reports *reports)
{
    forget(&reports->fresh);
    forget(&reports->uncommitted);
}
