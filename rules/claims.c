#include "rules/claims.h"

#include <ctype.h>
#include <stdlib.h>

/* A VACUUM of more tables runs alone, which keeps the lock database's lock table small. */
#define CLAIMED_TABLE_LIMIT 32

#define NAME_BYTES 63
#define EVERY_TABLE 0

/* FNV-1a */
uint64_t claims_hash(uint64_t seed, struct slice text)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (unsigned char)text.data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

/*
 * Keeps only what every spelling of a name shares, whatever the letter case, client encoding or
 * truncation. Two tables that then look alike merely take turns.
 */
static uint64_t hash_name(uint64_t seed, const char *name)
{
    char common[NAME_BYTES];
    size_t length = 0;

    for (; length < NAME_BYTES && name[length] && isascii(name[length]); length++)
        common[length] = (char)tolower((unsigned char)name[length]);
    return claims_hash(seed, (struct slice){common, length});
}

static void add(struct claims *claims, uint64_t key, bool exclusive)
{
    for (size_t i = 0; i < claims->count; i++) {
        if (claims->items[i].key == key) {
            claims->items[i].exclusive |= exclusive;
            return;
        }
    }
    claims->items = xgrow(claims->items, claims->count, sizeof(*claims->items));
    claims->items[claims->count++] = (struct claim){key, exclusive};
}

static int by_key(const void *a, const void *b)
{
    uint64_t left = ((const struct claim *)a)->key;
    uint64_t right = ((const struct claim *)b)->key;

    return (left > right) - (left < right);
}

struct claims claims_of(const struct statement *vacuum)
{
    bool alone = vacuum->table_count == 0 || vacuum->table_count > CLAIMED_TABLE_LIMIT;
    struct claims claims = {0};

    add(&claims, EVERY_TABLE, alone);
    for (size_t i = 0; !alone && i < vacuum->table_count; i++) {
        const struct table_name *table = &vacuum->tables[i];
        uint64_t in_any_schema = hash_name(0, table->name);

        add(&claims, in_any_schema, !table->schema);
        if (table->schema)
            add(&claims, hash_name(in_any_schema, table->schema), true);
    }
    qsort(claims.items, claims.count, sizeof(*claims.items), by_key);
    return claims;
}

bool claims_conflict(const struct claims *a, const struct claims *b)
{
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        const struct claim *left = &a->items[i];
        const struct claim *right = &b->items[j];

        if (left->key == right->key && (left->exclusive || right->exclusive))
            return true;
        i += left->key <= right->key;
        j += right->key <= left->key;
    }
    return false;
}
