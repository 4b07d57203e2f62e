/* The memory that peers make the process hold for inspection. Safe on any thread. */
#pragma once

#include "base/alloc.h"

#define BUDGET_LIMIT (256 * MIB)

void budget_charge(size_t bytes);
void budget_release(size_t bytes);
size_t budget_used(void);

static inline bool budget_is_spent(void)
{
    return budget_used() > BUDGET_LIMIT;
}
