/* Searches dbt projects for what would make a rewritten profile unsafe. */
#pragma once

#include <stdbool.h>

struct mention {
    char *place; /* "path:line", which the caller frees; NULL if there is none */
    bool in_package;
};

/*
 * Where the project reads a field of its target, such as target.host. A mention in its own files
 * comes before one in an installed package.
 */
struct mention project_find_mention(const char *directory, const char *field);

/*
 * The profiles.yml of a project near the working directory, if that names the profile and differs
 * from the file at path. Returns NULL, or a path that the caller frees.
 */
char *project_find_rival_profiles(const char *path, const char *profile);
