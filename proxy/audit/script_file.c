#include "proxy/audit/script_file.h"

#include "proxy/config/state_dir.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".sql"

/* The newest script stays whatever its size. */
#define COUNT_LIMIT 100
#define BYTES_LIMIT (256 * MIB)

static int is_script(const struct dirent *entry)
{
    return fnmatch("????????T??????Z-??????" SUFFIX, entry->d_name, 0) == 0;
}

/* The names begin with the time, so they sort by age. */
static void remove_oldest(const char *folder, size_t room_for)
{
    struct dirent **names = NULL;
    int count = scandir(folder, &names, is_script, alphasort);
    size_t bytes = room_for;

    for (int i = count - 1; i >= 0; i--) {
        char *path = xformat("%s/%s", folder, names[i]->d_name);
        struct stat status;

        bytes += stat(path, &status) == 0 ? (size_t)status.st_size : 0;
        if (count - i >= COUNT_LIMIT || bytes > BYTES_LIMIT)
            unlink(path);
        free(path);
        free(names[i]);
    }
    free(names);
}

/* On failure errno says why. */
static bool write_new_file(char *template, struct slice text)
{
    int fd = mkostemps(template, strlen(SUFFIX), O_CLOEXEC);

    if (fd < 0)
        return false;
    FILE *file = must(fdopen(fd, "w"));
    bool written = fwrite(text.data, 1, text.length, file) == text.length;

    if (fclose(file) == 0 && written)
        return true;
    int cause = errno;
    unlink(template);
    errno = cause;
    return false;
}

char *script_file_save(struct slice text, char **problem)
{
    char *state = state_dir_make();
    time_t seconds = time(NULL);
    char stamp[32];

    if (!state) {
        *problem = xstrdup("there is no state directory; set XDG_STATE_HOME or HOME");
        return NULL;
    }
    strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &(struct tm){}));
    char *folder = xformat("%s/restore", state);
    char *path = xformat("%s/%s-XXXXXX" SUFFIX, folder, stamp);

    remove_oldest(folder, text.length);
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || !write_new_file(path, text)) {
        *problem =
            xformat("%s: %s; set XDG_STATE_HOME to a writable directory", folder, strerror(errno));
        free(path);
        path = NULL;
    }
    free(folder);
    free(state);
    return path;
}
