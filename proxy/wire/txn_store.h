/*
 * Whatever hangs on the fate of a connection's transaction, in the order in which it arose.
 *
 * Savepoints are noted only while the store holds something. One that it does not know is thus
 * older than all of its items.
 */
#pragma once

#include "proxy/wire/transaction.h"

struct txn_item {
    /* Called once, when the item has left the store. It may free the item. */
    void (*on_fate)(struct txn_item *item, enum fate fate);
    bool outlives_savepoints; /* only the end of the whole transaction decides its fate */
    struct txn_item *prev, *next;
};

struct txn_store {
    struct txn_item *items;
};

void txn_store_add(struct txn_store *store, struct txn_item *item);

/* Takes out an item whose fate no longer matters. */
void txn_store_remove(struct txn_store *store, struct txn_item *item);

void txn_store_on_savepoint(struct txn_store *store, const char *name);
void txn_store_on_release(struct txn_store *store, const char *name);
void txn_store_on_rollback_to(struct txn_store *store, const char *name);

/* Empties the store. */
void txn_store_on_end(struct txn_store *store, enum fate fate);
