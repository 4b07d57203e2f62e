#include "proxy/wire/prepared.h"

#include "base/budget.h"

#include <stdlib.h>

static void account(struct prepared *name, size_t bytes)
{
    name->owner->bytes += bytes - name->bytes;
    name->bytes = bytes;
}

struct prepared *prepared_open(struct prepared_table *names, const char *key, bool create)
{
    size_t length = strnlen(key, NAME_LENGTH);
    struct prepared *name;

    HASH_FIND(hh, names->table, key, length, name);
    if (!name && create) {
        name = xalloc(sizeof(*name));
        name->owner = names;
        budget_charge(sizeof(*name));
        memcpy(name->key, key, length);
        HASH_ADD(hh, names->table, key, length, name);
    }
    if (name)
        name->references++;
    return name;
}

void prepared_close(struct prepared *name)
{
    if (!name)
        return;
    if (--name->references || name->script || name->redacted) {
        account(name, sizeof(*name) + (name->script ? script_size(name->script) : 0) +
                          (name->redacted ? strlen(name->redacted) : 0) + name->binding.length);
        return;
    }
    prepared_set_binding(name, (struct slice){});
    account(name, 0);
    HASH_DELETE(hh, name->owner->table, name);
    budget_release(sizeof(*name));
    free(name);
}

void prepared_set_script(struct prepared *name, struct script *script)
{
    if (!name)
        return;
    script_ref(script);
    script_unref(name->script);
    name->script = script;
}

void prepared_set_redacted(struct prepared *name, const char *redacted)
{
    if (!name)
        return;
    budget_release(name->redacted ? strlen(name->redacted) : 0);
    free(name->redacted);
    name->redacted = xstrdup(redacted);
    budget_charge(redacted ? strlen(redacted) : 0);
    name->just_logged = true;
}

void prepared_set_binding(struct prepared *name, struct slice binding)
{
    if (!name)
        return;
    budget_release(name->binding.length);
    buffer_free(&name->binding);
    if (binding.length)
        buffer_add(&name->binding, binding.data, binding.length);
    budget_charge(binding.length);
}

void prepared_forget(struct prepared_table *names, const char *key)
{
    struct prepared *name = prepared_open(names, key, false);

    prepared_set_script(name, NULL);
    prepared_set_redacted(name, NULL);
    prepared_close(name);
}

void prepared_forget_all(struct prepared_table *names)
{
    struct prepared *name;
    struct prepared *next;

    HASH_ITER (hh, names->table, name, next)
        prepared_forget(names, name->key);
}
