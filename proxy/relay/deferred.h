/* The statements that a connection is to run later, and what has become of their transactions. */
#pragma once

#include "proxy/wire/conn.h"
#include "proxy/wire/txn_store.h"
#include "rules/engine/plan.h"

struct deferred {
    struct txn_item item;
    struct deferred_queue *queue;
    const struct deferred_kind *kind;
    const struct statement *statement;
    char *node;
    bool acknowledged; /* the client was told that it ran; others lapse unless the work commits */
    bool after_client; /* it is due when the client has left, and not at the transaction's end */
    enum fate fate;    /* of the transaction that deferred it */
    bool sent;
    struct deferred *prev, *next;
};

struct deferred_queue {
    struct conn *conn;
    struct txn_store *store;
    struct deferred *entries;
    size_t count;
    size_t bytes;
    size_t acknowledged;
    size_t due_at_transaction_end;
    size_t lingering;                   /* slow, and due after the client */
    struct deferred_queue *prev, *next; /* among the queues that have any of those */
};

bool deferred_has_room(const struct deferred_queue *queue);
bool deferred_may_linger(const struct deferred_queue *queue);

/* The action's statement has succeeded. node may be NULL. */
void deferred_add(struct deferred_queue *queue, const struct action *action, const char *node);

/* Strikes out what was not acknowledged, and is pointless now that statement has run. */
void deferred_note_run(struct deferred_queue *queue, const struct statement *statement);

/* Makes all that was due at the end of a transaction due after the client has left. */
void deferred_put_off(struct deferred_queue *queue);

/* The most urgent entry that can run now. It stays in the queue until it is done or has failed. */
struct deferred *deferred_next(const struct deferred_queue *queue, bool client_left);
void deferred_done(struct deferred *entry);

/* reason is our own text, never the server's. */
void deferred_failed(struct deferred *entry, const char *sqlstate, const char *reason);

/* Fails all that is left. The transaction must have ended. */
void deferred_abandon(struct deferred_queue *queue, const char *reason);
