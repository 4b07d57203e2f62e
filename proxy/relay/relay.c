/* The relay's life: what happens next after each event, and how it ends. */
#include "proxy/relay/relay.h"

#include "proxy/relay/audit_check.h"
#include "proxy/relay/inject.h"
#include "proxy/relay/job.h"
#include "proxy/relay/kept_locks.h"
#include "proxy/relay/replies.h"
#include "proxy/relay/requests.h"
#include "proxy/relay/steps.h"

#include <stdlib.h>

/* One to end a failed batch, one to roll back, and one to spare. */
#define ROLLBACK_ATTEMPTS 3

enum cancel_route relay_cancel(struct slice key, struct sockaddr_storage *address)
{
    struct relay *relay = session_find(key);

    if (!relay)
        return CANCEL_TO_ANY;
    *address = stream_peer(relay->conn->server);
    /* A socket that was reset has no peer, and nothing left to cancel. */
    if (!relay->job || !job_cancel(relay->job))
        return address->ss_family == AF_UNSPEC ? CANCEL_DONE : CANCEL_TO_ADDRESS;
    conn_advance(relay->conn);
    return CANCEL_DONE;
}

/* Returns true if the server has gone, and the connection is then finishing. */
static bool check_server_gone(struct relay *relay)
{
    struct conn *conn = relay->conn;

    if (conn->replies.lost)
        conn_fail(conn, "08P01", "the warehouse sent a message of impossible length");
    else if (!conn->server->ended || !conn->replies.starved)
        return false;
    else if (relay->told_fatal || relay->presence != CLIENT_PRESENT ||
             (relay->job &&
              job_on_fatal(relay->job, "08006", "lost the connection to the warehouse")))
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
    if (conn->client && conn->requests.lost && inject_drain(relay))
        relay_refuse(relay, "08P01", "the client sent a message of impossible length");
    /* A client that has only shut its sending side must still get its replies. */
    if (!conn->client || (conn->client->ended && conn->requests.starved))
        session_on_client_left(relay);
}

/* Never a bare Sync while there is work, which would commit it. */
static void roll_back(struct relay *relay)
{
    struct buffer out = {};

    inject_batch(relay, &out, relay->pending.skipping ? NULL : "ROLLBACK", OWNER_NOBODY);
    inject_send(relay, &out);
}

static void break_off_copy(struct relay *relay)
{
    static const char reason[] = "the client has gone";
    struct buffer out = {};

    inject_message(relay, &out, MSG_COPY_FAIL, (struct slice){reason, sizeof(reason)},
                   OWNER_NOBODY);
    inject_send(relay, &out);
}

/* The server connection outlives the client for as long as something is deferred on it. */
static void run_last_deferred(struct relay *relay)
{
    struct conn *conn = relay->conn;
    bool open = transaction_in_block(&relay->transaction) || relay->transaction.in_batch;

    if (!inject_drain(relay))
        return;
    if (conn->client && stream_flush(conn->client))
        conn_drop_client(conn);
    relay->says_terminate = true;
    memory_free(&relay->memory); /* a rename that is still postponed never happens */

    if (!open && audit_check_after_client(relay))
        return;

    struct deferred *deferred = open ? NULL : deferred_next(&relay->deferred, true);
    if (deferred)
        job_start_deferred(relay, deferred);
    else if (relay->rollbacks++ < ROLLBACK_ATTEMPTS)
        roll_back(relay);
    else
        conn_finish(conn);
}

/* The server then ends a statement that waits for a lock, if it checks on its clients. */
static void announce_departure(struct relay *relay)
{
    struct conn *conn = relay->conn;

    if (relay->presence != CLIENT_ANNOUNCED) {
        relay->presence = CLIENT_ANNOUNCED;
        if (relay->says_terminate)
            inject_bare(relay, MSG_TERMINATE, OWNER_NOBODY);
        stream_shutdown(conn->server);
    }
    if (!conn->client && !(relay->job && job_holds_lock(relay->job)) &&
        !kept_locks_are_in_use(relay))
        conn_finish(conn);
}

static bool still_needs_server(const struct relay *relay)
{
    if (relay->presence == CLIENT_ANNOUNCED)
        return false;
    if (relay->job && !job_lets_client_leave(relay->job))
        return true;
    /* A client that died in mid-statement may hold locks, so only what it was told of is run. */
    if (relay->job || (relay->pending.count && !relay->says_terminate &&
                       pending_owner(&relay->pending) != OWNER_NOBODY))
        return relay->deferred.acknowledged > 0;
    return relay->deferred.count > 0 || audit_needs_member(&relay->audit);
}

static void after_client(struct relay *relay)
{
    if (!still_needs_server(relay))
        announce_departure(relay);
    else if (!pump_is_between_messages(&relay->conn->requests))
        conn_finish(relay->conn); /* it left in mid-message, so the server can be told nothing */
    else if (pending_awaits_copy_data(&relay->pending))
        break_off_copy(relay);
    else if (!relay->job)
        run_last_deferred(relay);
}

/* The client has its ReadyForQuery only when what its transaction deferred has run. */
static void before_ready(struct relay *relay)
{
    struct deferred *deferred = session_due_before_ready(relay);

    if (!deferred) {
        relay->duty = DUTY_NONE;
        inject_ready(relay);
    } else if (relay_is_quiet(relay)) {
        job_start_deferred(relay, deferred);
    }
}

/* Directly after the login there is no transaction that a failure could end. */
static void probe_imitation(struct relay *relay)
{
    struct buffer out = {};

    relay->probed = true;
    if (!relay->parameters.imitation || !relay_is_quiet(relay) || relay->job ||
        relay->transaction.in_batch || transaction_in_block(&relay->transaction) ||
        relay->presence != CLIENT_PRESENT)
        return;
    inject_batch(relay, &out, steps_probe()->sql, OWNER_PROBE);
    inject_send(relay, &out);
}

static void advance(void *state)
{
    struct relay *relay = state;

    if (check_server_gone(relay))
        return;
    check_client_gone(relay);
    if (!relay->probed && relay->conn->logged_in)
        probe_imitation(relay);
    if (relay->job && !relay->told_fatal)
        job_advance(relay->job);
    if (!relay->job)
        kept_locks_release_unlisted(relay);
    if (!relay->job && relay_withholds_ready(relay) &&
        pump_is_between_messages(&relay->conn->replies))
        before_ready(relay);
    audit_check_advance(relay);
    if (relay->presence != CLIENT_PRESENT)
        after_client(relay);
}

static void end(void *state)
{
    struct relay *relay = state;

    session_unregister(relay);
    relay->transaction.failed |= relay->told_fatal;
    session_on_client_left(relay);
    if (relay->job)
        job_abandon(relay->job);
    txn_store_on_end(&relay->store,
                     relay->transaction.status == STATUS_FAILED ? FATE_FAILED : FATE_ROLLED_BACK);
    audit_part(&relay->audit);
    deferred_abandon(&relay->deferred, "the connection to the warehouse ended first");
    kept_locks_end(relay);
    memory_free(&relay->memory);
    inspect_end(&relay->inspection);
    pending_free(&relay->pending);
    prepared_forget_all(&relay->statements);
    prepared_forget_all(&relay->portals);
    free(relay);
}

void relay_start(struct conn *conn, const char *application_name)
{
    static const struct phase phase = {requests_on_frame, replies_on_frame, advance, end};
    struct relay *relay = xalloc(sizeof(*relay));

    relay->conn = relay->deferred.conn = relay->audit.conn = conn;
    relay->deferred.store = &relay->store;
    relay->transaction.status = STATUS_IDLE;
    parameters_init(&relay->parameters);
    parameters_set(&relay->parameters, "application_name", application_name);
    session_update_wanted(relay);
    /* Start-up ends as a Sync does, so a client that does not wait for that is like any other. */
    pending_push(&relay->pending, (struct request){.type = MSG_SYNC});
    /* No password follows, so what is relayed may be left in memory. */
    conn->server->batching = true;
    if (conn->client)
        conn->client->batching = true;
    if (conn->client && conn->client->tls)
        SSL_clear_options(conn->client->tls, SSL_OP_CLEANSE_PLAINTEXT);
    conn_enter(conn, &phase, relay);
}
