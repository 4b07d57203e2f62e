#include "proxy/wire/txn_store.h"

#include <stdlib.h>
#include <utlist.h>

/* The server tells names apart by this much of them. */
#define NAME_LENGTH 63

struct savepoint {
    struct txn_item item;
    char name[NAME_LENGTH + 1];
};

static void free_savepoint(struct txn_item *item, enum fate fate)
{
    (void)fate;
    free(item);
}

static bool is_savepoint(const struct txn_item *item)
{
    return item->on_fate == free_savepoint;
}

void txn_store_add(struct txn_store *store, struct txn_item *item)
{
    DL_APPEND(store->items, item);
}

void txn_store_remove(struct txn_store *store, struct txn_item *item)
{
    DL_DELETE(store->items, item);
}

static void decide(struct txn_store *store, struct txn_item *item, enum fate fate)
{
    txn_store_remove(store, item);
    item->on_fate(item, fate);
}

void txn_store_on_savepoint(struct txn_store *store, const char *name)
{
    if (!store->items)
        return;
    struct savepoint *savepoint = xalloc(sizeof(*savepoint));

    savepoint->item.on_fate = free_savepoint;
    memcpy(savepoint->name, name, strnlen(name, NAME_LENGTH));
    txn_store_add(store, &savepoint->item);
}

/* The newest savepoint of that name, or NULL. */
static struct txn_item *find_savepoint(const struct txn_store *store, const char *name)
{
    for (struct txn_item *item = store->items; item;) {
        item = item->prev;
        if (is_savepoint(item) && strncmp(((struct savepoint *)item)->name, name, NAME_LENGTH) == 0)
            return item;
        if (item == store->items)
            break;
    }
    return NULL;
}

void txn_store_on_release(struct txn_store *store, const char *name)
{
    struct txn_item *savepoint = find_savepoint(store, name);

    for (struct txn_item *next, *item = savepoint ? savepoint : store->items; item; item = next) {
        next = item->next;
        if (is_savepoint(item))
            decide(store, item, FATE_COMMITTED);
    }
}

void txn_store_on_rollback_to(struct txn_store *store, const char *name)
{
    struct txn_item *savepoint = find_savepoint(store, name);

    for (struct txn_item *next, *item = savepoint ? savepoint->next : store->items; item;
         item = next) {
        next = item->next;
        if (!item->outlives_savepoints)
            decide(store, item, FATE_ROLLED_BACK);
    }
}

void txn_store_on_end(struct txn_store *store, enum fate fate)
{
    while (store->items)
        decide(store, store->items, fate);
}
