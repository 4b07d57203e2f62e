/* Searches a dbt project for uses of the fields that exec changes in its target. */
#pragma once

struct mention {
    char *place; /* "path:line", which the caller frees; NULL if there is none */
    bool in_package;
};

/*
 * Where the project reads a field of its target, such as target.host. A mention in its own files
 * comes before one in an installed package.
 */
struct mention project_find_mention(const char *directory, const char *field);
