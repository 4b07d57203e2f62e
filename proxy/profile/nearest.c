#include "proxy/profile/nearest.h"

#include "proxy/config/options.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

char *working_directory(void)
{
    char *directory = getcwd(NULL, 0);

    if (!directory)
        options_die("cannot find the working directory: %s", strerror(errno));
    return directory;
}

char *nearest_directory_with(const char *name)
{
    char *directory = working_directory();

    for (char *end = strchr(directory, '\0'); end; end = strrchr(directory, '/')) {
        struct stat status;

        *end = '\0';
        char *path = xformat("%s/%s", directory, name);
        bool found = stat(path, &status) == 0 && !S_ISDIR(status.st_mode);
        free(path);
        if (found && end == directory)
            memcpy(directory, "/", sizeof("/"));
        if (found)
            return directory;
    }
    free(directory);
    return NULL;
}
