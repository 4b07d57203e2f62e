#include "rules/engine/retry.h"

#include <sys/param.h>

unsigned retry_delay_ms(const struct retry *retry, unsigned attempt, uint32_t random)
{
    uint64_t doubled = (uint64_t)retry->first_delay_ms << MIN(attempt, 31);
    unsigned half = (unsigned)MIN(doubled, retry->longest_delay_ms) / 2;

    return half + random % (half + 1);
}
