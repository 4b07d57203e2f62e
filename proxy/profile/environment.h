/*
 * The environment that exec gives its command. Our own stays as it is: other threads read it,
 * and libpq does so for the lock database.
 */
#pragma once

/* A value of NULL removes the variable. */
void environment_set(const char *name, const char *value);

/* Ends with NULL. */
char **environment_get(void);
void environment_free(void);
