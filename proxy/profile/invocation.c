#include "proxy/profile/invocation.h"

#include "base/buffer.h"
#include "proxy/profile/dotenv.h"
#include "proxy/profile/environment.h"
#include "proxy/profile/nearest.h"

#include <jansson.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

/* dbt's one-letter flags that take no value, and so may stand before t in one argument. */
#define SWITCH_LETTERS "dfqx"

struct flag {
    char **argument; /* the one that holds the value; NULL if the flag is absent */
    const char *value;
};

/* The arguments that follow dbt's name, as in `uv run dbt build`, or NULL. */
static char **after_dbt(char **arguments)
{
    for (; *arguments; arguments++) {
        if (strcmp(basename(*arguments), "dbt") == 0 || strcmp(*arguments, "dbt.cli.main") == 0)
            return arguments + 1;
    }
    return NULL;
}

/* If argument is this flag, returns what follows the flag's name there. letter may be 0. */
static const char *after_name(const char *argument, const char *name, char letter)
{
    size_t length = strlen(name);

    if (strncmp(argument, name, length) == 0 && (!argument[length] || argument[length] == '='))
        return argument + length;
    if (!letter || *argument != '-')
        return NULL;
    argument += 1 + strspn(argument + 1, SWITCH_LETTERS);
    return *argument == letter ? argument + 1 : NULL;
}

/* The last one counts. A script is taken to pass its long flags on to dbt. */
static struct flag find_flag(const struct invocation *invocation, const char *name, char letter)
{
    char **dbt = after_dbt(invocation->arguments);
    struct flag flag = {};

    for (char **at = dbt ? dbt : invocation->arguments + 1; *at; at++) {
        const char *rest = after_name(*at, name, (char)(dbt ? letter : 0));

        if (rest && *rest) {
            flag = (struct flag){at, rest + ((*at)[1] == '-')};
        } else if (rest && at[1]) {
            at++;
            flag = (struct flag){at, *at};
        }
    }
    return flag;
}

const char *invocation_variable(const char *name)
{
    static const char *const prefixes[] = {"DBT_ENGINE_", "DBT_"};
    char variable[64];

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        snprintf(variable, sizeof(variable), "%s%s", prefixes[i], name);
        const char *value = dotenv_get(variable, "");
        if (*value)
            return value;
    }
    return NULL;
}

static const char *chosen(const struct invocation *invocation, const char *flag, char letter,
                          const char *variable)
{
    const char *value = find_flag(invocation, flag, letter).value;

    return value ? value : invocation_variable(variable);
}

char *invocation_home_path(const char *name)
{
    char home[PATH_MAX];

    return xformat("%s/%s", uv_os_homedir(home, &(size_t){sizeof(home)}) == 0 ? home : "", name);
}

static char *find_profiles_directory(void)
{
    return access("profiles.yml", F_OK) == 0 ? working_directory() : invocation_home_path(".dbt");
}

static bool is_retry(char **arguments)
{
    static const char *const others[] = {"build", "clone", "compile",  "docs",   "list",
                                         "ls",    "run",   "snapshot", "source", "run-operation",
                                         "seed",  "show",  "test"};

    for (; arguments && *arguments; arguments++) {
        for (size_t i = 0; i < COUNT_OF(others); i++) {
            if (strcmp(*arguments, others[i]) == 0)
                return false;
        }
        if (strcmp(*arguments, "retry") == 0)
            return true;
    }
    return false;
}

static void recall(char **choice, const json_t *flags, const char *name, const char *variable)
{
    const char *value = json_string_value(json_object_get(flags, name));

    free(*choice);
    *choice = xstrdup(value ? value : invocation_variable(variable));
}

/* `dbt retry` takes its profile, target and variables from the run that it retries. */
static void recall_previous_run(struct invocation *invocation)
{
    const char *state = chosen(invocation, "--state", 0, "STATE");

    if (!state)
        state = chosen(invocation, "--target-path", 0, "TARGET_PATH");
    if (!state)
        state = "target";
    char *path = xformat("%s/%s/run_results.json",
                         *state == '/' ? "" : invocation->project_directory, state);
    json_t *results = json_load_file(path, JSON_ALLOW_NUL, NULL);
    const json_t *flags = json_object_get(results, "args");

    if (flags) {
        recall(&invocation->profile, flags, "profile", "PROFILE");
        recall(&invocation->target, flags, "target", "TARGET");
        if (!invocation->vars)
            invocation->vars = json_dumps(json_object_get(flags, "vars"), 0);
    }
    json_decref(results);
    free(path);
}

void invocation_read(struct invocation *invocation, char **arguments)
{
    *invocation = (struct invocation){.arguments = arguments, .runs_dbt = after_dbt(arguments)};
    const char *project = chosen(invocation, "--project-dir", 0, "PROJECT_DIR");
    const char *profiles = chosen(invocation, "--profiles-dir", 0, "PROFILES_DIR");

    invocation->project_directory =
        project ? xstrdup(project) : nearest_directory_with("dbt_project.yml");
    invocation->profiles_directory = profiles ? xstrdup(profiles) : find_profiles_directory();
    invocation->chose_profiles_directory = profiles;
    invocation->may_read_other_profiles =
        after_dbt(arguments) != arguments + 1 && !(profiles && *profiles == '/');
    invocation->profile = xstrdup(chosen(invocation, "--profile", 0, "PROFILE"));
    invocation->target = xstrdup(chosen(invocation, "--target", 't', "TARGET"));
    invocation->vars = xstrdup(find_flag(invocation, "--vars", 0).value);
    if (invocation->project_directory && is_retry(after_dbt(arguments)))
        recall_previous_run(invocation);
}

void invocation_redirect(struct invocation *invocation, const char *directory)
{
    struct flag flag = find_flag(invocation, "--profiles-dir", 0);

    if (flag.argument) {
        invocation->replaced_argument =
            xformat("%.*s%s", (int)(flag.value - *flag.argument), *flag.argument, directory);
        *flag.argument = invocation->replaced_argument;
    }
    environment_set("DBT_PROFILES_DIR", directory);
    /* This one would win. dbt knows it only from 1.11 on, so it is set only where .env would. */
    environment_set("DBT_ENGINE_PROFILES_DIR",
                    dotenv_names("DBT_ENGINE_PROFILES_DIR") ? directory : NULL);
}

void invocation_free(struct invocation *invocation)
{
    free(invocation->profile);
    free(invocation->target);
    free(invocation->vars);
    free(invocation->project_directory);
    free(invocation->profiles_directory);
    free(invocation->replaced_argument);
}
