#include "proxy/wire/prepared.h"

#include "proxy/observe/metrics.h"

#include <stdlib.h>

static void account(struct name *name, size_t bytes)
{
    name->owner->bytes += bytes - name->bytes;
    metrics[METRIC_INSPECTION_BYTES] += bytes - name->bytes;
    name->bytes = bytes;
}

struct name *names_open(struct names *names, const char *key, bool create)
{
    size_t length = strnlen(key, NAME_LENGTH);
    struct name *name;

    HASH_FIND(hh, names->table, key, length, name);
    if (!name && create) {
        name = xalloc(sizeof(*name));
        name->owner = names;
        memcpy(name->key, key, length);
        HASH_ADD(hh, names->table, key, length, name);
    }
    if (name)
        name->references++;
    return name;
}

void name_close(struct name *name)
{
    if (!name)
        return;
    if (--name->references || name->script || name->redacted) {
        account(name, sizeof(*name) + (name->script ? script_size(name->script) : 0) +
                          (name->redacted ? strlen(name->redacted) : 0));
        return;
    }
    account(name, 0);
    HASH_DELETE(hh, name->owner->table, name);
    free(name);
}

void name_set_script(struct name *name, struct script *script)
{
    if (!name)
        return;
    script_ref(script);
    script_unref(name->script);
    name->script = script;
}

void name_set_redacted(struct name *name, const char *redacted)
{
    if (!name)
        return;
    free(name->redacted);
    name->redacted = xstrdup(redacted);
    name->just_logged = true;
}

void names_forget(struct names *names, const char *key)
{
    struct name *name = names_open(names, key, false);

    name_set_script(name, NULL);
    name_set_redacted(name, NULL);
    name_close(name);
}

void names_forget_all(struct names *names)
{
    struct name *name;
    struct name *next;

    HASH_ITER (hh, names->table, name, next)
        names_forget(names, name->key);
}
