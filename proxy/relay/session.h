/* The state of one relayed connection, which the relay's files share. */
#pragma once

#include "proxy/audit/audit.h"
#include "proxy/lock/builds.h"
#include "proxy/relay/deferred.h"
#include "proxy/relay/inspect.h"
#include "proxy/relay/parameters.h"
#include "proxy/relay/progress.h"
#include "proxy/wire/message.h"
#include "proxy/wire/pending.h"
#include "rules/engine/planner.h"

struct relay {
    struct conn *conn;
    struct parameters parameters;
    bool sent_dbt_comment;
    kind_set wanted[2]; /* by the rules, of other clients and of dbt */

    /* Whether the server runs our DO blocks for the session's role. */
    enum {
        BLOCKS_UNPROVEN,
        BLOCKS_RUN,
        BLOCKS_REFUSED,
    } blocks;
    bool role_may_revert; /* when the transaction, or a part of it, is over */
    bool probed;          /* or found to need no probe, after the login */
    bool told_of_refusal; /* in the log */

    struct pending pending;
    struct transaction transaction;
    uint64_t begun_at;               /* uv_hrtime() at the latest BEGIN */
    unsigned harmless_work;          /* how many of its statements pass dbt_is_preliminary() */
    enum built built_since_snapshot; /* the model, by another job */
    struct txn_store store;
    struct prepared_table statements;
    struct prepared_table portals;
    struct inspection *inspection; /* of the message that is being held */

    struct job *job; /* while there is one, the client's later messages wait */
    struct memory memory;
    struct kept_lock *kept_locks;
    struct deferred_queue deferred;
    struct progress progress;
    struct audit_member audit;
    bool heard_request; /* since the audit was last told */

    /* What the relay has yet to do so that the client sees a whole exchange. */
    enum {
        DUTY_NONE,
        DUTY_SEND_READY,
        DUTY_SEND_READY_AFTER_ERROR, /* a deferred statement has failed, and the client is told */
        DUTY_DISCARD_REQUEST,        /* the client has the error for the request that is held */
        DUTY_DISCARD_BATCH,          /* the same for all that comes before its next Sync */
    } duty;
    bool told_fatal;

    enum {
        CLIENT_PRESENT,
        CLIENT_LEFT,      /* it will send no more */
        CLIENT_ANNOUNCED, /* and the server has been told, so nothing more can be sent to that */
    } presence;
    bool says_terminate; /* the server is to get a Terminate, not a bare end of input */
    unsigned rollbacks;

    struct buffer key;
    UT_hash_handle hh;
};

/* Ends the client's session with a FATAL error. What is deferred still runs. */
#define relay_refuse(relay, ...)                                                                   \
    (conn_complain((relay)->conn, __VA_ARGS__), conn_drop_client((relay)->conn))

/* Whether the server has answered everything, and both sides are between messages. */
static inline bool relay_is_quiet(const struct relay *relay)
{
    return !relay->pending.count && pump_is_between_messages(&relay->conn->replies) &&
           pump_is_between_messages(&relay->conn->requests);
}

static inline bool relay_withholds_ready(const struct relay *relay)
{
    return relay->duty == DUTY_SEND_READY || relay->duty == DUTY_SEND_READY_AFTER_ERROR;
}

static inline bool relay_is_dbt(const struct relay *relay)
{
    return relay->parameters.named_dbt || relay->sent_dbt_comment;
}

struct session_facts session_facts_of(const struct relay *relay);

/* A planner that starts from the connection's present state. The caller frees its memory. */
struct planner session_planner(const struct relay *relay, const struct session_facts *facts);

/* Call when the server's parameters have changed. */
void session_update_wanted(struct relay *relay);

/* The kinds of statement that need a job at this moment, if the client is dbt or if it is not. */
kind_set session_wanted_kinds(const struct relay *relay, bool dbt);

/* The further kinds that need a job in this text, since it may name the model. node may be NULL. */
kind_set session_naming_kinds(const struct relay *relay, const char *node, struct slice sql);

/* Whether the statement asks the lock manager for a model's lock that the session lacks. */
bool session_lacks_model_lock(const struct relay *relay, const struct statement *statement);

/* The deferred statement that must run before the client gets its ReadyForQuery, or NULL. */
struct deferred *session_due_before_ready(const struct relay *relay);

/* The client will send no more. */
void session_on_client_left(struct relay *relay);

/* Makes the session known by its BackendKeyData, for cancel requests. */
void session_register(struct relay *relay, struct slice key);
void session_unregister(struct relay *relay);
struct relay *session_find(struct slice key);
