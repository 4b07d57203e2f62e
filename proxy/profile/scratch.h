/*
 * A private directory for the files that exec gives its command. No secret is stored in it, and
 * one that a killed process left is removed by the next. A failure ends the process.
 */
#pragma once

#include "base/buffer.h"

/* Makes the directory, at the first call, and returns its path. */
const char *scratch_directory(void);

/* Both return the new file's path, which the caller frees. */
char *scratch_add_file(const char *name, struct slice content);
/* The content stays in this process's memory, and the directory has only a link to it. */
char *scratch_add_secret(const char *name, struct slice content);

void scratch_add_link(const char *name, const char *destination);
void scratch_remove(void);
