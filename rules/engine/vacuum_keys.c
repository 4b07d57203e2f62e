#include "rules/engine/vacuum_keys.h"

#include <ctype.h>

/* A VACUUM of more tables runs alone, which keeps the lock database's lock table small. */
#define KEYED_TABLE_LIMIT 32

#define EVERY_TABLE 0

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
    return lock_key_hash(seed, (struct slice){common, length});
}

static char *table_label(const struct statement *vacuum)
{
    const struct table_name *first = vacuum->tables;

    if (!vacuum->table_count)
        return xstrdup("(all tables)");
    return xformat("%.127s%s%.127s%s", first->schema ? first->schema : "", first->schema ? "." : "",
                   first->name, vacuum->table_count > 1 ? ", ..." : "");
}

struct lock_request vacuum_lock_request(const struct statement *vacuum)
{
    bool alone = vacuum->table_count == 0 || vacuum->table_count > KEYED_TABLE_LIMIT;
    struct lock_request request = {.class = LOCK_VACUUM, .label = table_label(vacuum)};

    lock_keys_add(&request.keys, EVERY_TABLE, alone);
    for (size_t i = 0; !alone && i < vacuum->table_count; i++) {
        const struct table_name *table = &vacuum->tables[i];
        uint64_t in_any_schema = hash_name(0, table->name);

        lock_keys_add(&request.keys, in_any_schema, !table->schema);
        if (table->schema)
            lock_keys_add(&request.keys, hash_name(in_any_schema, table->schema), true);
    }
    return request;
}
