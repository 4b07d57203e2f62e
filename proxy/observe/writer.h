/* Writes to stderr from a thread of its own, so that a stalled reader stalls nothing else. */
#pragma once

#include "base/buffer.h"

void writer_start(void);

/* Returns false, having taken nothing, when too much is waiting to be written. */
bool writer_write(struct slice line);

/* Waits for what is left, but not for long if nobody reads it. */
void writer_stop(void);
