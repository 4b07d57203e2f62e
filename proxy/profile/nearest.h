/* Finds files as dbt does, from the working directory up. The caller frees each result. */
#pragma once

char *working_directory(void);

/* The nearest directory that holds a file of this name, or NULL. */
char *nearest_directory_with(const char *name);
