/* The items of ledger.h on their way from our SQL to the run, which they reach only by a commit. */
#pragma once

#include "proxy/audit/audit.h"
#include "proxy/wire/txn_store.h"

/* Those of one statement. Zeroed but for member, it is empty. */
struct inventory {
    struct audit_member *member;
    json_t *items;
    struct buffer piece; /* the start of an item's text */
    size_t bytes;
    size_t refused;  /* for want of memory */
    bool overflowed; /* the item in piece is one of those */
};

void inventory_add_piece(struct inventory *inventory, const char *text, bool continues);

/* The statement has succeeded. Both leave the inventory empty. node may be NULL. */
void inventory_confirm(struct inventory *inventory, struct txn_store *store, const char *node);
void inventory_discard(struct inventory *inventory);
