#include "proxy/profile/rivals.h"

#include "proxy/profile/scratch.h"

#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

static bool exists(const char *process, const char *name)
{
    char *path = xformat("%s/cwd/%s", process, name);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

/* The file that dbt would read in the working directory of a process, or NULL. */
static char *profiles_of(const char *process, const struct invocation *invocation)
{
    if (invocation->chose_profiles_directory)
        return xformat("%s/cwd/%s/profiles.yml", process, invocation->profiles_directory);
    if (exists(process, "profiles.yml"))
        return xformat("%s/cwd/profiles.yml", process);
    return exists(process, "dbt_project.yml") ? invocation_home_path(".dbt/profiles.yml") : NULL;
}

static bool differs(const char *path, const struct target *target)
{
    struct buffer text = {0};
    struct buffer own = {0};
    bool result = buffer_add_path(&text, path) && text.length &&
                  strstr(text.data, target->profile_name) &&
                  buffer_add_path(&own, target->profiles->name) && own.length &&
                  strcmp(text.data, own.data) != 0;

    buffer_free(&text);
    buffer_free(&own);
    return result;
}

static bool is_given_our_copy(const char *process)
{
    char *path = xformat("%s/environ", process);
    char *variable = xformat("DBT_PROFILES_DIR=%s", scratch_directory());
    struct buffer text = {0};
    bool found = buffer_add_path(&text, path) && text.length &&
                 memmem(text.data, text.length, variable, strlen(variable) + 1);

    buffer_free(&text);
    free(variable);
    free(path);
    return found;
}

char *rivals_find(const struct target *target)
{
    char *rival = NULL;
    glob_t processes;

    if (glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes) != 0)
        return NULL;
    for (size_t i = 0; !rival && i < processes.gl_pathc; i++) {
        char *path = profiles_of(processes.gl_pathv[i], &target->invocation);

        if (path && is_given_our_copy(processes.gl_pathv[i]) && differs(path, target))
            rival = realpath(path, NULL);
        free(path);
    }
    globfree(&processes);
    return rival;
}
