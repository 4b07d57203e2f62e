#include "proxy/profile/scratch.h"

#include "proxy/config/options.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define PREFIX "ddlgate-exec-"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

static char *path;
static int directory = -1; /* locked while in use, which tells it from one that was left behind */

/* Closes fd, which is the directory called name in parent. */
static void remove_directory(int parent, const char *name, int fd)
{
    DIR *entries = must(fdopendir(fd));

    for (const struct dirent *entry; (entry = readdir(entries));)
        unlinkat(fd, entry->d_name, 0);
    unlinkat(parent, name, AT_REMOVEDIR);
    closedir(entries);
}

static void remove_if_abandoned(int parent, const char *name)
{
    int fd = openat(parent, name, DIRECTORY_FLAGS);
    struct stat status;

    if (fd < 0)
        return;
    if (fstat(fd, &status) == 0 && status.st_uid == geteuid() && flock(fd, LOCK_EX | LOCK_NB) == 0)
        remove_directory(parent, name, fd);
    else
        close(fd);
}

static void remove_abandoned(const char *parent)
{
    DIR *entries = opendir(parent);

    if (!entries)
        return;
    for (const struct dirent *entry; (entry = readdir(entries));) {
        if (fnmatch(PREFIX "??????", entry->d_name, 0) == 0)
            remove_if_abandoned(dirfd(entries), entry->d_name);
    }
    closedir(entries);
}

[[noreturn]] static void die(const char *place)
{
    int error = errno;

    place = xstrdup(place);
    scratch_remove();
    options_die("cannot write the command's files in %s: %s; check TMPDIR", place, strerror(error));
}

/* Returns false if another job removed the new directory before it was locked. */
static bool make_directory(const char *parent)
{
    free(path);
    path = xformat("%s/" PREFIX "XXXXXX", parent);
    if (!mkdtemp(path))
        die(parent);
    directory = open(path, DIRECTORY_FLAGS);
    if (directory < 0 && errno != ENOENT)
        die(parent);
    if (directory < 0)
        return false;
    flock(directory, LOCK_SH);
    if (access(path, F_OK) == 0)
        return true;
    close(directory);
    directory = -1;
    return false;
}

const char *scratch_directory(void)
{
    const char *named = getenv("TMPDIR");

    if (path)
        return path;
    /* An absolute path, since the command may change its directory. */
    char *parent = realpath(named && *named ? named : "/tmp", NULL);
    if (!parent)
        die(named && *named ? named : "/tmp");
    remove_abandoned(parent);
    while (!make_directory(parent))
        continue;
    free(parent);
    return path;
}

static void fill(int fd, struct slice content)
{
    if (fd < 0 || fchmod(fd, 0600) != 0)
        die(path);
    while (content.length) {
        ssize_t written = write(fd, content.data, content.length);

        if (written < 0)
            die(path);
        content = slice_from(content, (size_t)written);
    }
}

char *scratch_add_file(const char *name, struct slice content)
{
    char *file = xformat("%s/%s", scratch_directory(), name);
    int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    fill(fd, content);
    close(fd);
    return file;
}

/* The command opens our descriptor by its name in /proc, since Python passes none on to a child. */
char *scratch_add_secret(const char *name, struct slice content)
{
    char *file = xformat("%s/%s", scratch_directory(), name);
    char *descriptors = realpath("/proc/self/fd", NULL);

    if (!descriptors) {
        scratch_remove();
        options_die("exec needs /proc to give dbt its profile; mount it, or use --upstream");
    }
    int fd = memfd_create(name, MFD_CLOEXEC);
    char *destination = xformat("%s/%d", descriptors, fd);

    fill(fd, content);
    scratch_add_link(name, destination);
    free(destination);
    free(descriptors);
    return file;
}

void scratch_add_link(const char *name, const char *destination)
{
    scratch_directory();
    if (symlinkat(destination, directory, name) != 0)
        die(path);
}

void scratch_remove(void)
{
    if (directory >= 0)
        remove_directory(AT_FDCWD, path, directory);
    directory = -1;
    free(path);
    path = NULL;
}
