#include "base/budget.h"

#include <stdatomic.h>

static atomic_size_t used;

void budget_charge(size_t bytes)
{
    used += bytes;
}

void budget_release(size_t bytes)
{
    used -= bytes;
}

size_t budget_used(void)
{
    return used;
}
