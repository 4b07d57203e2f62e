/* The relay's life: what happens next after each event, and how it ends. */
#include "proxy/relay/relay.h"

#include "proxy/relay/job.h"
#include "proxy/relay/speak.h"

#include <stdlib.h>

/* One to end a failed batch, one to roll back, and one to spare. */
#define ROLLBACK_ATTEMPTS 3

static struct relay *by_key;

void relay_register(struct relay *relay, struct slice key)
{
    if (relay->key.length || key.length < sizeof(uint32_t))
        return;
    relay->conn->pid = load_u32(key.data);
    buffer_add(&relay->key, key.data, key.length);
    HASH_ADD_KEYPTR(hh, by_key, relay->key.data, key.length, relay);
}

enum cancel_route relay_cancel(struct slice key, struct sockaddr_storage *address)
{
    struct relay *relay;

    HASH_FIND(hh, by_key, key.data, key.length, relay);
    if (!relay)
        return CANCEL_TO_ANY;
    *address = stream_peer(relay->conn->server);
    /* A socket that was reset has no peer, and nothing left to cancel. */
    if (!relay->job || !job_cancel(relay->job))
        return address->ss_family == AF_UNSPEC ? CANCEL_DONE : CANCEL_TO_ADDRESS;
    conn_advance(relay->conn);
    return CANCEL_DONE;
}

/* Returns whether it has, in which case the connection is finishing. */
static bool check_server_gone(struct relay *relay)
{
    struct conn *conn = relay->conn;

    if (conn->replies.lost)
        conn_fail(conn, "08P01", "the warehouse sent a message of impossible length");
    else if (!conn->server->ended || !conn->replies.starved)
        return false;
    else if (relay->told_fatal || relay->presence != CLIENT_PRESENT ||
             (relay->job && job_tell_of_broken_promise(relay->job, "FATAL", "08006",
                                                       "lost the connection to the warehouse")))
        conn_finish(conn);
    else
        conn_fail(conn, "08006", "lost the connection to the warehouse: %s",
                  conn->server->error ? conn->server->error : "it closed without a word");
    return true;
}

static void check_client_gone(struct relay *relay)
{
    struct conn *conn = relay->conn;

    if (conn->client && conn->client->broken)
        conn_drop_client(conn);
    if (conn->client && conn->requests.lost && speak_settle(relay))
        relay_refuse(relay, "08P01", "the client sent a message of impossible length");
    /* A client that has only shut its sending side is still owed its replies. */
    if (relay->presence == CLIENT_PRESENT &&
        (!conn->client || (conn->client->ended && conn->requests.starved))) {
        relay->presence = CLIENT_LEFT;
        pump_halt(&conn->requests);
    }
}

/* Never a bare Sync while there is work, which would commit it. */
static void roll_back(struct relay *relay)
{
    struct buffer out = {0};

    speak_batch(relay, &out, relay->pending.skipping ? NULL : "ROLLBACK", OWNER_NOBODY);
    speak_send(relay, &out);
}

static void break_off_copy(struct relay *relay)
{
    static const char reason[] = "the client has gone";
    struct buffer out = {0};

    speak_message(relay, &out, MSG_COPY_FAIL, (struct slice){reason, sizeof(reason)}, OWNER_NOBODY);
    speak_send(relay, &out);
}

/* The server connection outlives the client for as long as something is owed on it. */
static void pay_last_debts(struct relay *relay)
{
    struct conn *conn = relay->conn;
    bool open = relay->transaction.status != STATUS_IDLE || relay->transaction.in_batch;

    if (!speak_settle(relay))
        return;
    if (conn->client && !stream_is_congested(conn->client))
        conn_drop_client(conn);
    relay->says_terminate = true;

    struct owed *owed = open ? NULL : ledger_next(&relay->ledger, true);
    if (owed) {
        job_start_debt(relay, owed);
        conn->again = true;
    } else if (relay->rollbacks++ < ROLLBACK_ATTEMPTS) {
        roll_back(relay);
    } else {
        conn_finish(conn);
    }
}

static void see_off(struct relay *relay)
{
    struct conn *conn = relay->conn;

    if (relay->presence != CLIENT_SEEN_OFF) {
        relay->presence = CLIENT_SEEN_OFF;
        if (relay->says_terminate)
            speak_bare(relay, MSG_TERMINATE, OWNER_NOBODY);
        stream_shutdown(conn->server);
    }
    if (!conn->client)
        conn_finish(conn);
}

static bool still_needs_server(const struct relay *relay)
{
    if (relay->presence == CLIENT_SEEN_OFF)
        return false;
    if (relay->job && !job_is_dispensable(relay->job))
        return true;
    /* A client that died in mid-statement may hold locks. Only a promise is worth waiting for. */
    if (relay->pending.count && !relay->says_terminate)
        return relay->ledger.promises > 0;
    return relay->job || relay->ledger.count;
}

static void after_client(struct relay *relay)
{
    if (!still_needs_server(relay))
        see_off(relay);
    else if (!pump_is_between_messages(&relay->conn->requests))
        conn_finish(relay->conn); /* it left in mid-message, so the server can be told nothing */
    else if (pending_awaits_copy_data(&relay->pending))
        break_off_copy(relay);
    else if (!relay->job)
        pay_last_debts(relay);
}

/* The client has its ReadyForQuery only when the debts that its transaction left are paid. */
static void before_ready(struct relay *relay)
{
    bool can_pay = relay->transaction.status == STATUS_IDLE && relay->presence != CLIENT_SEEN_OFF;
    struct owed *owed = can_pay ? ledger_next(&relay->ledger, false) : NULL;

    if (!owed) {
        relay->ready_withheld = relay->told_of_failure = false;
        speak_ready(relay);
    } else if (relay_is_quiet(relay)) {
        job_start_debt(relay, owed);
        relay->conn->again = true;
    }
}

static void advance(void *state)
{
    struct relay *relay = state;

    if (check_server_gone(relay))
        return;
    check_client_gone(relay);
    if (relay->job && !relay->told_fatal)
        job_advance(relay->job);
    if (!relay->job && relay->ready_withheld && pump_is_between_messages(&relay->conn->replies))
        before_ready(relay);
    if (relay->presence != CLIENT_PRESENT)
        after_client(relay);
}

static void end(void *state)
{
    struct relay *relay = state;

    if (relay->key.length)
        HASH_DELETE(hh, by_key, relay);
    if (relay->job)
        job_abandon(relay->job);
    ledger_abandon(&relay->ledger, "the connection to the warehouse ended first");
    reports_free(&relay->reports);
    inspect_end(&relay->inspection);
    pending_free(&relay->pending);
    names_forget_all(&relay->statements);
    names_forget_all(&relay->portals);
    buffer_free(&relay->key);
    free(relay);
}

void relay_start(struct conn *conn, const char *application_name)
{
    static const struct phase phase = {relay_on_request, relay_on_reply, advance, end};
    struct relay *relay = xalloc(sizeof(*relay));

    relay->conn = relay->ledger.conn = conn;
    relay->transaction.status = STATUS_IDLE;
    parameters_init(&relay->parameters);
    parameters_set(&relay->parameters, "application_name", application_name);
    /* Start-up ends as a Sync does, so a client that does not wait for that is like any other. */
    pending_push(&relay->pending, (struct request){.type = MSG_SYNC});
    if (conn->client && conn->client->tls)
        SSL_clear_options(conn->client->tls, SSL_OP_CLEANSE_PLAINTEXT);
    conn_enter(conn, &phase, relay);
}
