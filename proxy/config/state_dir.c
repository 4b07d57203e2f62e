#include "proxy/config/state_dir.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <sys/stat.h>

static char *choose_path(void)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");

    if (state && *state == '/')
        return xformat("%s/ddlgate", state);
    return home && *home ? xformat("%s/.local/state/ddlgate", home) : NULL;
}

char *state_dir_make(void)
{
    char *path = choose_path();

    if (!path)
        return NULL;
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    mkdir(path, 0755);
    return path;
}
