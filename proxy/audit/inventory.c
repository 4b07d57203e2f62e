#include "proxy/audit/inventory.h"

#include "base/budget.h"

#include <stdlib.h>

/* For one statement. */
#define BYTES_LIMIT (64 * MIB)

struct uncommitted {
    struct txn_item item;
    struct inventory inventory;
    char *node;
};

void inventory_add_piece(struct inventory *inventory, const char *text, bool continues)
{
    size_t length = strlen(text);

    inventory->overflowed |= inventory->bytes + length > BYTES_LIMIT || budget_is_spent();
    if (!inventory->overflowed) {
        buffer_add_text(&inventory->piece, text);
        inventory->bytes += length;
        budget_charge(length);
    }
    if (continues)
        return;
    if (!inventory->items)
        inventory->items = json_array();
    if (inventory->overflowed)
        inventory->refused++;
    else
        json_array_append_new(inventory->items, json_loads(inventory->piece.data, 0, NULL));
    inventory->overflowed = false;
    buffer_free(&inventory->piece);
}

void inventory_discard(struct inventory *inventory)
{
    budget_release(inventory->bytes);
    json_decref(inventory->items);
    buffer_free(&inventory->piece);
    *inventory = (struct inventory){.member = inventory->member};
}

static void on_fate(struct txn_item *item, enum fate fate)
{
    struct uncommitted *uncommitted = CONTAINER_OF(item, struct uncommitted, item);
    struct inventory *inventory = &uncommitted->inventory;

    if (fate == FATE_COMMITTED || fate == FATE_PREPARED) {
        json_t *origin = conn_describe(inventory->member->conn, uncommitted->node);

        audit_note(inventory->member, inventory->items, inventory->refused, origin);
        json_decref(origin);
    }
    inventory_discard(inventory);
    free(uncommitted->node);
    free(uncommitted);
}

void inventory_confirm(struct inventory *inventory, struct txn_store *store, const char *node)
{
    if (!inventory->items)
        return;
    struct uncommitted *uncommitted = xalloc(sizeof(*uncommitted));

    uncommitted->item.on_fate = on_fate;
    uncommitted->inventory = *inventory;
    uncommitted->node = xstrdup(node);
    *inventory = (struct inventory){.member = inventory->member};
    txn_store_add(store, &uncommitted->item);
}
