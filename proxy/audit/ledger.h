/*
 * What one role's dbt has destroyed in one database, and is not yet known to have made again.
 *
 * An item is a JSON object from rules/sql/list_inventory.sql:
 *   key                the object's identity in the catalog, which outlasts a rename
 *   kind, name, table  for the log; table is the relation that the object is a part of, if any
 *   cascaded           it was no part of the relation that dbt dropped
 *   probe              how check_losses.sql looks for it
 *   definition         the statements that make it again, if they could be read
 *   late               the definition was read after the swap, and names a backup
 * restore.c reads the other fields.
 */
#pragma once

#include "base/buffer.h"

#include <jansson.h>
#include <uthash.h>

enum finding {
    FINDING_UNKNOWN,
    FINDING_MISSING,
    FINDING_HOMELESS, /* the relation that it is a part of is gone too */
    FINDING_MOOT,     /* the relation has no use for it now, or another item tells of the loss */
};

struct doubt {
    uint64_t id;
    json_t *item;
    json_t *origin; /* the fields that say which model and connection destroyed it */
    uint64_t conn_id;
    uint64_t noted_at;
    size_t bytes;
    enum finding finding;
    char *owner;       /* of its relation at the latest check, quoted */
    bool told_unknown; /* the log has said that it could not be checked */
    UT_hash_handle hh, by_id;
};

bool doubt_is(const struct doubt *doubt, const char *kind);

struct ledger {
    struct doubt *doubts; /* by key, the oldest first */
    struct doubt *ids;
    char sqlstate[6]; /* of the latest check that failed */
};

/* Both arguments are borrowed. Returns false if there is no room for the item. */
[[nodiscard]] bool ledger_add(struct ledger *ledger, json_t *item, json_t *origin, uint64_t now);
void ledger_remove(struct ledger *ledger, struct doubt *doubt);

static inline size_t ledger_count(const struct ledger *ledger)
{
    return HASH_COUNT(ledger->doubts);
}

/*
 * The probes for one connection's doubts, or for all if conn_id is 0, as JSON for the caller to
 * free. Those doubts are unknown until their verdicts arrive.
 */
char *ledger_take_probes(struct ledger *ledger, uint64_t conn_id);

/* Applies one report of check_losses.sql. What is present is struck out. */
void ledger_apply_verdicts(struct ledger *ledger, const json_t *report);
