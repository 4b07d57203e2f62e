/* Finds where a dbt project reads a field of its target, such as target.host. */
#pragma once

#include <stdbool.h>

struct mention {
    char *place; /* "path:line", which the caller frees; NULL if there is none */
    bool in_package;
};

/* A mention in the project's own files comes before one in an installed package. */
struct mention project_find_mention(const char *directory, const char *field);
