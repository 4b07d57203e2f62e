/* What the relay's files share. */
#pragma once

#include "proxy/relay/inspect.h"
#include "proxy/relay/ledger.h"
#include "proxy/relay/parameters.h"
#include "proxy/relay/reports.h"
#include "proxy/wire/message.h"
#include "proxy/wire/pending.h"
#include "proxy/wire/transaction.h"

struct relay {
    struct conn *conn;
    struct parameters parameters;
    bool sent_dbt_comment;
    enum {
        PLPGSQL_UNKNOWN,
        PLPGSQL_USABLE,
        PLPGSQL_UNUSABLE,
    } plpgsql;

    struct pending pending;
    struct transaction transaction;
    struct names statements;
    struct names portals;
    struct inspection *inspection; /* of the message that is being held */

    struct job *job; /* while there is one, the client's later messages wait */
    struct ledger ledger;
    struct reports reports;
    bool ready_withheld;  /* the client is still to get a ReadyForQuery */
    bool discarding;      /* we failed the client's batch, so all before its Sync is dropped */
    bool told_of_failure; /* of a debt, since its last ReadyForQuery */
    bool told_fatal;

    enum {
        CLIENT_PRESENT,
        CLIENT_LEFT,     /* it will send no more */
        CLIENT_SEEN_OFF, /* and the server has been told */
    } presence;
    bool says_terminate; /* the server is to get a Terminate, not a bare end of input */
    unsigned rollbacks;

    struct buffer key;
    UT_hash_handle hh;
};

/* The two directions, in requests.c and replies.c. */
frame_handler relay_on_request;
frame_handler relay_on_reply;

void relay_register(struct relay *relay, struct slice key);

/* Ends the client's session with a FATAL error. What is owed still runs. */
#define relay_refuse(relay, ...)                                                                   \
    (conn_complain((relay)->conn, __VA_ARGS__), conn_drop_client((relay)->conn))

/* Whether the server has answered everything, and both sides are between messages. */
static inline bool relay_is_quiet(const struct relay *relay)
{
    return !relay->pending.count && pump_is_between_messages(&relay->conn->replies) &&
           pump_is_between_messages(&relay->conn->requests);
}
