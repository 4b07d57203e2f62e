#pragma once

#include <uv.h>

/* Milliseconds since some point, as of the start of this iteration of the loop. */
static inline uint64_t now(void)
{
    return uv_now(uv_default_loop());
}
