#include "rules/engine/lock_request.h"

#include <stdlib.h>

void lock_keys_add(struct lock_keys *keys, uint64_t key, bool exclusive)
{
    size_t at = 0;

    while (at < keys->count && keys->items[at].key < key)
        at++;
    if (at < keys->count && keys->items[at].key == key) {
        keys->items[at].exclusive |= exclusive;
        return;
    }
    keys->items = xgrow(keys->items, keys->count, sizeof(*keys->items));
    memmove(&keys->items[at + 1], &keys->items[at], (keys->count - at) * sizeof(*keys->items));
    keys->items[at] = (struct lock_key){key, exclusive};
    keys->count++;
}

bool lock_keys_conflict(const struct lock_keys *a, const struct lock_keys *b)
{
    for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
        const struct lock_key *left = &a->items[i];
        const struct lock_key *right = &b->items[j];

        if (left->key == right->key && (left->exclusive || right->exclusive))
            return true;
        i += left->key <= right->key;
        j += right->key <= left->key;
    }
    return false;
}

/* FNV-1a */
uint64_t lock_key_hash(uint64_t seed, struct slice text)
{
    uint64_t hash = seed ^ UINT64_C(0xcbf29ce484222325);

    for (size_t i = 0; i < text.length; i++)
        hash = (hash ^ (unsigned char)text.data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

struct lock_request lock_request_copy(const struct lock_request *request)
{
    struct lock_request copy = *request;

    copy.label = xstrdup(request->label);
    copy.keys = (struct lock_keys){};
    for (size_t i = 0; i < request->keys.count; i++)
        lock_keys_add(&copy.keys, request->keys.items[i].key, request->keys.items[i].exclusive);
    return copy;
}

void lock_request_free(struct lock_request *request)
{
    free(request->keys.items);
    free(request->label);
    *request = (struct lock_request){};
}
