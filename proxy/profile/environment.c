#include "proxy/profile/environment.h"

#include "base/alloc.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **variables;
static size_t count;

static void add(char *variable)
{
    variables = must(reallocarray(variables, count + 2, sizeof(*variables)));
    variables[count] = variable;
    count += variable != NULL;
    variables[count] = NULL;
}

char **environment_get(void)
{
    if (variables)
        return variables;
    for (char **inherited = environ; *inherited; inherited++)
        add(xstrdup(*inherited));
    add(NULL);
    return variables;
}

void environment_set(const char *name, const char *value)
{
    size_t length = strlen(name);
    size_t kept = 0;

    for (char **at = environment_get(); *at; at++) {
        if (strncmp(*at, name, length) == 0 && (*at)[length] == '=')
            free(*at);
        else
            variables[kept++] = *at;
    }
    count = kept;
    add(value ? xformat("%s=%s", name, value) : NULL);
}

void environment_free(void)
{
    while (count)
        free(variables[--count]);
    free(variables);
    variables = NULL;
}
