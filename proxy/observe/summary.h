/* The table, a row for each model, that exec prints at the end. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

struct tally {
    unsigned vacuums;
    unsigned vacuums_failed;
    uint64_t waited_ms;
    uint64_t ran_ms;
    unsigned freed;
    unsigned missing;
};

/* Does nothing outside exec, where the table would grow for ever. node may be NULL. */
void summary_add(const char *node, struct tally tally);

/* Renders the table, and forgets it. */
void summary_take(struct buffer *text);
