/* The folder of restore scripts. They hold literals, so only their owner may read them. */
#pragma once

#include "base/buffer.h"

/*
 * Saves a new script and removes the oldest ones beyond the limit. Returns its path, or else NULL
 * with *problem set. The caller frees either.
 */
char *script_file_save(struct slice text, char **problem);
