#include "proxy/observe/events.h"

#include <assert.h>
#include <uv.h>

#define SINK_LIMIT 8

/* Over thirty years in milliseconds, and small enough that sums of fields cannot overflow. */
#define NUMBER_LIMIT 1e12

const struct event_type EVENT_TYPES[EVENT_COUNT] = {
    [EVENT_LISTENING] = {"listening", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_HTTP_LISTENING] = {"http_listening", LEVEL_INFO, METRIC_NONE, EVENT_IS_NOTABLE},
    [EVENT_STATUS] = {"status", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_STOPPING] = {"stopping", LEVEL_INFO, METRIC_NONE, EVENT_IS_NOTABLE},
    [EVENT_ABANDONED] = {"abandoned", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_STOPPED] = {"stopped", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_RELOADED] = {"reloaded", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_RELOAD_FAILED] = {"reload_failed", LEVEL_ERROR, METRIC_NONE, 0},
    [EVENT_CERTIFICATE] = {"certificate", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_CERTIFICATE_UNUSABLE] = {"certificate", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_COMMAND_FAILED] = {"command_failed", LEVEL_ERROR, METRIC_NONE, 0},
    [EVENT_PROFILE] = {"profile", LEVEL_INFO, METRIC_NONE, EVENT_IS_NOTABLE},
    [EVENT_PROFILE_WARNING] = {"profile_warning", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_NO_CLIENT] = {"no_client", LEVEL_WARN, METRIC_NONE, EVENT_FAILS_STRICT},
    [EVENT_SUMMARY] = {"summary", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_REPORT_FAILED] = {"report_failed", LEVEL_ERROR, METRIC_NONE, 0},
    [EVENT_LOG_DROPPED] = {"log_dropped", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_LOSSES_NOT_LOGGED] = {"losses_not_logged", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_LOCK_DATABASE_UP] = {"lock_database_up", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_LOCK_DATABASE_DOWN] = {"lock_database_down", LEVEL_ERROR, METRIC_NONE, 0},
    [EVENT_LOCK_LOST] = {"lock_lost", LEVEL_ERROR, METRIC_NONE, 0},
    [EVENT_BUILD_NOT_RECORDED] = {"build_not_recorded", LEVEL_WARN, METRIC_NONE, 0},

    [EVENT_ACCEPT_FAILED] = {"accept_failed", LEVEL_ERROR, METRIC_CONNECTIONS_REFUSED, 0},
    [EVENT_CONNECTION_FAILED] = {"connection_failed", LEVEL_ERROR, METRIC_CONNECTIONS_REFUSED, 0},
    [EVENT_TLS_FAILED] = {"tls_failed", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_LOGIN_REFUSED] = {"login_refused", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_CANCEL_FAILED] = {"cancel_failed", LEVEL_ERROR, METRIC_NONE, 0},
    [EVENT_CONNECTION_CLOSED] = {"connection_closed", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_STATEMENT] = {"statement", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_STATEMENT_UNREAD] = {"statement_unread", LEVEL_WARN, METRIC_STATEMENTS_UNREAD, 0},

    [EVENT_MODEL_STARTED] = {"model_started", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_HOOKS_STARTED] = {"hooks_started", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_MODEL_COMMITTED] = {"model_committed", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_MODEL_ENDED] = {"model_ended", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_MODEL_WAITING] = {"model_waiting", LEVEL_WARN, METRIC_NONE,
                             EVENT_FROM_SQL | EVENT_IS_PASSING},
    [EVENT_MODEL_WAITED] = {"model_waited", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_CATALOG_WAITED] = {"catalog_waited", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_SWAP_WAITING] = {"swap_waiting", LEVEL_WARN, METRIC_NONE,
                            EVENT_FROM_SQL | EVENT_IS_PASSING},
    [EVENT_SWAP_FINISHED] = {"swap_finished", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_WAIT_ENDED] = {"wait_ended", LEVEL_NONE, METRIC_NONE, EVENT_FROM_SQL},

    [EVENT_REWRITE] = {"rewrite", LEVEL_INFO, METRIC_REWRITES, 0},
    [EVENT_REWRITE_COMMITTED] = {"rewrite_committed", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_REWRITE_SKIPPED] = {"rewrite_skipped", LEVEL_WARN, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_DROP_RETRY] = {"drop_retry", LEVEL_WARN, METRIC_DROP_RETRIES, EVENT_IS_PASSING},
    [EVENT_ANALYZED] = {"analyzed", LEVEL_INFO, METRIC_TABLES_ANALYZED, EVENT_FROM_SQL},
    [EVENT_VIEW_KEPT] = {"view_kept", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_VIEW_NOT_KEPT] = {"view_not_kept", LEVEL_WARN, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_VIEW_UNREADABLE] = {"view_unreadable", LEVEL_WARN, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_KEPT_REPLACED] = {"kept_replaced", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_POLICY_KEPT] = {"policy_kept", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_POLICY_FORCED] = {"policy_forced", LEVEL_WARN, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_POLICY_NOT_KEPT] = {"policy_not_kept", LEVEL_WARN, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_COLUMN_WIDENED] = {"column_widened", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},
    [EVENT_REFRESHED] = {"refreshed", LEVEL_INFO, METRIC_NONE, EVENT_FROM_SQL},

    [EVENT_INDEX_MISSING] = {"index_missing", LEVEL_WARN, METRIC_INDEXES_MISSING,
                             EVENT_IS_LOSS | EVENT_FAILS_STRICT},
    [EVENT_CASCADE_DROPPED] = {"cascade_dropped", LEVEL_WARN, METRIC_CASCADE_DROPPED,
                               EVENT_IS_LOSS | EVENT_FAILS_STRICT},
    [EVENT_OBJECT_MISSING] = {"object_missing", LEVEL_WARN, METRIC_OBJECTS_MISSING,
                              EVENT_IS_LOSS | EVENT_FAILS_STRICT},
    [EVENT_INDEX_SKIPPED] = {"index_skipped", LEVEL_WARN, METRIC_INDEXES_SKIPPED,
                             EVENT_FROM_SQL | EVENT_FAILS_STRICT},
    [EVENT_CHECK_SKIPPED] = {"check_skipped", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_AUDIT_FINISHED] = {"audit_finished", LEVEL_NONE, METRIC_NONE, 0},
    [EVENT_RESTORE_SCRIPT] = {"restore_script", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_RESTORE_SCRIPT_FAILED] = {"restore_script_failed", LEVEL_ERROR, METRIC_NONE, 0},

    [EVENT_VACUUM_QUEUED] = {"vacuum_queued", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_VACUUM_WAITING] = {"vacuum_waiting", LEVEL_WARN, METRIC_NONE, EVENT_IS_PASSING},
    [EVENT_VACUUM_STARTED] = {"vacuum_started", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_VACUUM_FINISHED] = {"vacuum_finished", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_VACUUM_CANCELLED] = {"vacuum_cancelled", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_VACUUM_RETRY] = {"vacuum_retry", LEVEL_WARN, METRIC_VACUUM_RETRIES, EVENT_IS_PASSING},
    [EVENT_VACUUM_UNSHARED] = {"vacuum_unshared", LEVEL_WARN, METRIC_NONE, EVENT_FAILS_STRICT},
    [EVENT_VACUUM_OWED] = {"vacuum_owed", LEVEL_INFO, METRIC_NONE, 0},
    [EVENT_VACUUM_DROPPED] = {"vacuum_dropped", LEVEL_WARN, METRIC_NONE, 0},
    [EVENT_VACUUM_FAILED] = {"vacuum_failed", LEVEL_ERROR, METRIC_VACUUM_OWED_FAILED,
                             EVENT_FAILS_RUN},
};

static event_sink *sinks[SINK_LIMIT];
static size_t sink_count;

void events_subscribe(event_sink *sink)
{
    for (size_t i = 0; i < sink_count; i++) {
        if (sinks[i] == sink)
            return;
    }
    assert(sink_count < SINK_LIMIT);
    sinks[sink_count++] = sink;
}

void event_emit(enum event event, json_t *fields)
{
    const char *outcome = field_text(fields, "outcome");
    struct record record = {
        .event = event,
        .level = EVENT_TYPES[event].level,
        .at_ms = event_clock_ms(),
        .fields = fields ? fields : json_object(),
    };

    if (record.level == LEVEL_INFO && outcome && strcmp(outcome, "ok") != 0)
        record.level = LEVEL_WARN;
    for (size_t i = 0; i < sink_count; i++)
        sinks[i](&record);
    json_decref(record.fields);
}

/* Returns EVENT_COUNT for an unknown name. */
static enum event find(const char *name)
{
    enum event event = 0;

    while (event < EVENT_COUNT && strcmp(EVENT_TYPES[event].name, name) != 0)
        event++;
    return event;
}

enum event event_named(const char *name)
{
    enum event event = find(name);

    assert(event < EVENT_COUNT);
    return event;
}

bool event_from_sql(const char *name, enum event *event)
{
    *event = name ? find(name) : EVENT_COUNT;
    return *event < EVENT_COUNT && (EVENT_TYPES[*event].flags & EVENT_FROM_SQL);
}

uint64_t event_clock_ms(void)
{
    return uv_hrtime() / 1000000;
}

const char *field_text(const json_t *fields, const char *key)
{
    return json_string_value(json_object_get(fields, key));
}

uint64_t field_number(const json_t *fields, const char *key)
{
    double number = json_number_value(json_object_get(fields, key));

    return number > 0 && number < NUMBER_LIMIT ? (uint64_t)number : 0;
}
