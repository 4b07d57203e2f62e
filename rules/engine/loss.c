#include "rules/engine/loss.h"

#include <string.h>

const char *const LOSS_KINDS[] = {
    "index",       "constraint",
    "foreign key", "trigger",
    "policy",      "grant",
    "statistics",  "sequence",
    "publication", "replica identity",
    "view",        "materialized view",
    "function",    "rule",
    "default",     "other",
    NULL,
};

bool loss_set_has(loss_set set, const char *kind)
{
    for (unsigned i = 0; LOSS_KINDS[i]; i++) {
        if (strcmp(LOSS_KINDS[i], kind) == 0)
            return set >> i & 1;
    }
    return false;
}
