/*
 * Everything that ddlgate has to tell is an event. The log, the metrics, /status and exec's report
 * are sinks: each sees every event, and takes what it needs from the fields. docs/log.md lists
 * them.
 */
#pragma once

#include "proxy/observe/metrics.h"

#include <jansson.h>

enum event {
    /* The process */
    EVENT_LISTENING,
    EVENT_HTTP_LISTENING,
    EVENT_STATUS,
    EVENT_STOPPING,
    EVENT_ABANDONED,
    EVENT_STOPPED,
    EVENT_RELOADED,
    EVENT_RELOAD_FAILED,
    EVENT_CERTIFICATE,
    EVENT_CERTIFICATE_UNUSABLE,
    EVENT_COMMAND_FAILED,
    EVENT_PROFILE,
    EVENT_PROFILE_WARNING,
    EVENT_NO_CLIENT,
    EVENT_SUMMARY,
    EVENT_REPORT_FAILED,
    EVENT_LOG_DROPPED,
    EVENT_LOSSES_NOT_LOGGED,
    EVENT_LOCK_DATABASE_UP,
    EVENT_LOCK_DATABASE_DOWN,
    EVENT_LOCK_LOST,
    EVENT_BUILD_NOT_RECORDED,

    /* Connections */
    EVENT_ACCEPT_FAILED,
    EVENT_CONNECTION_FAILED,
    EVENT_TLS_FAILED,
    EVENT_LOGIN_REFUSED,
    EVENT_CANCEL_FAILED,
    EVENT_CONNECTION_CLOSED,
    EVENT_STATEMENT,
    EVENT_STATEMENT_UNREAD,

    /* A model's progress */
    EVENT_MODEL_STARTED,
    EVENT_HOOKS_STARTED,
    EVENT_MODEL_COMMITTED,
    EVENT_MODEL_ENDED,
    EVENT_MODEL_WAITING,
    EVENT_MODEL_WAITED,
    EVENT_CATALOG_WAITED,
    EVENT_SWAP_WAITING,
    EVENT_SWAP_FINISHED,
    EVENT_WAIT_ENDED,

    /* What the rules did */
    EVENT_REWRITE,
    EVENT_REWRITE_COMMITTED,
    EVENT_REWRITE_SKIPPED,
    EVENT_DROP_RETRY,
    EVENT_ANALYZED,
    EVENT_VIEW_KEPT,
    EVENT_VIEW_NOT_KEPT,
    EVENT_VIEW_UNREADABLE,
    EVENT_KEPT_REPLACED,
    EVENT_POLICY_KEPT,
    EVENT_POLICY_FORCED,
    EVENT_POLICY_NOT_KEPT,
    EVENT_COLUMN_WIDENED,
    EVENT_REFRESHED,

    /* The audit */
    EVENT_INDEX_MISSING,
    EVENT_CASCADE_DROPPED,
    EVENT_OBJECT_MISSING,
    EVENT_INDEX_SKIPPED,
    EVENT_CHECK_SKIPPED,
    EVENT_AUDIT_FINISHED,
    EVENT_RESTORE_SCRIPT,
    EVENT_RESTORE_SCRIPT_FAILED,

    /* VACUUM */
    EVENT_VACUUM_QUEUED,
    EVENT_VACUUM_WAITING,
    EVENT_VACUUM_STARTED,
    EVENT_VACUUM_FINISHED,
    EVENT_VACUUM_CANCELLED,
    EVENT_VACUUM_RETRY,
    EVENT_VACUUM_UNSHARED,
    EVENT_VACUUM_OWED,
    EVENT_VACUUM_DROPPED,
    EVENT_VACUUM_FAILED,

    EVENT_COUNT,
};

enum level {
    LEVEL_NONE, /* the event has no log line */
    LEVEL_INFO,
    LEVEL_WARN,
    LEVEL_ERROR,
};

enum event_flag {
    EVENT_FROM_SQL = 1 << 0,     /* our SQL may raise it */
    EVENT_IS_LOSS = 1 << 1,      /* it tells of one object that a rebuild destroyed */
    EVENT_FAILS_STRICT = 1 << 2, /* unless its field "allowed" is true */
    EVENT_FAILS_RUN = 1 << 3,    /* exec fails, with or without --strict */
    EVENT_IS_NOTABLE = 1 << 4,   /* information that --log-level notice shows */
    EVENT_IS_PASSING = 1 << 5, /* a warning of a delay, which needs no attention once it is over */
};

struct event_type {
    const char *name;
    enum level level;
    enum metric metric; /* the counter of these events */
    unsigned flags;
};

extern const struct event_type EVENT_TYPES[EVENT_COUNT];

/* One event, as a sink gets it. A sink may keep a reference to fields, but must not change them. */
struct record {
    enum event event;
    enum level level; /* the type's, or a warning if the field "outcome" is other than "ok" */
    uint64_t at_ms;   /* by event_clock_ms() */
    json_t *fields;
};

typedef void event_sink(const struct record *record);

/* A sink lasts as long as the process. Subscribing it twice changes nothing. */
void events_subscribe(event_sink *sink);

/* Takes over fields, an object or NULL. */
void event_emit(enum event event, json_t *fields);

/* The event of this name, which must exist. */
enum event event_named(const char *name);

/* Finds an event that our SQL may raise. Returns false for any other name. */
[[nodiscard]] bool event_from_sql(const char *name, enum event *event);

/* Monotonic. */
uint64_t event_clock_ms(void);

/*
 * A trigger can imitate our SQL, so a field may be missing or of any type. These return NULL and 0
 * for such a field.
 */
const char *field_text(const json_t *fields, const char *key);
uint64_t field_number(const json_t *fields, const char *key);
