/* What dbt will take from its command line and its variables, as far as that chooses the target. */
#pragma once

struct invocation {
    char **arguments;
    bool runs_dbt; /* dbt is named on the command line; otherwise the command is a script */
    /* The command may change its directory, and the profiles directory would change with it. */
    bool may_read_other_profiles;
    bool chose_profiles_directory; /* by a flag or a variable */

    /* NULL where nothing is chosen. */
    char *profile;
    char *target;
    char *vars;
    char *project_directory; /* NULL if there is no dbt_project.yml to be found */
    char *profiles_directory;

    char *replaced_argument;
};

void invocation_read(struct invocation *invocation, char **arguments);

/* What dbt's variables say for a flag: "TARGET" reads DBT_ENGINE_TARGET, then DBT_TARGET. */
const char *invocation_variable(const char *name);

/* Changes the arguments and the environment, so that dbt reads profiles.yml from directory. */
void invocation_redirect(struct invocation *invocation, const char *directory);

void invocation_free(struct invocation *invocation);

/* A path under the user's home directory. The caller frees it. */
char *invocation_home_path(const char *name);
