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

/* Whether a string in the environ or the cmdline of a process ends so. */
static bool lists(const char *process, const char *file, const char *ending)
{
    char *path = xformat("%s/%s", process, file);
    struct buffer text = {};
    bool found = buffer_add_path(&text, path) && text.length &&
                 memmem(text.data, text.length, ending, strlen(ending) + 1);

    buffer_free(&text);
    free(path);
    return found;
}

static bool may_be_dbt(const char *process)
{
    return exists(process, "dbt_project.yml") || lists(process, "cmdline", "bin/dbt") ||
           lists(process, "cmdline", "dbt.cli.main");
}

/* The file that dbt would read in the working directory of a process, or NULL. */
static char *profiles_of(const char *process, const struct invocation *invocation)
{
    if (invocation->chose_profiles_directory)
        return xformat("%s/cwd/%s/profiles.yml", process, invocation->profiles_directory);
    if (exists(process, "profiles.yml"))
        return xformat("%s/cwd/profiles.yml", process);
    return may_be_dbt(process) ? invocation_home_path(".dbt/profiles.yml") : NULL;
}

static bool differs(const char *path, const struct target *target)
{
    struct buffer text = {};
    struct buffer own = {};
    bool result = buffer_add_path(&text, path) && text.length &&
                  strstr(text.data, target->profile_name) &&
                  buffer_add_path(&own, target->profiles->name) && own.length &&
                  strcmp(text.data, own.data) != 0;

    buffer_free(&text);
    buffer_free(&own);
    return result;
}

char *rivals_find(const struct target *target)
{
    char *rival = NULL;
    glob_t processes;

    if (glob("/proc/[0-9]*", GLOB_NOSORT, NULL, &processes) != 0)
        return NULL;
    char *our_copy = xformat("DBT_PROFILES_DIR=%s", scratch_directory());
    for (size_t i = 0; !rival && i < processes.gl_pathc; i++) {
        if (!lists(processes.gl_pathv[i], "environ", our_copy))
            continue;
        char *path = profiles_of(processes.gl_pathv[i], &target->invocation);
        if (path && differs(path, target))
            rival = realpath(path, NULL);
        free(path);
    }
    free(our_copy);
    globfree(&processes);
    return rival;
}
