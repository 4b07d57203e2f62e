#include "proxy/command/commands.h"
#include "proxy/config/options.h"
#include "proxy/config/settings.h"

#include <fcntl.h>
#include <unistd.h>

/* Or a socket would take the place of a closed stderr, and be sent the log. */
static void fill_standard_descriptors(void)
{
    int fd = open("/dev/null", O_RDWR);

    while (fd >= 0 && fd <= STDERR_FILENO)
        fd = dup(fd);
    close(fd);
}

int main(int argc, char **argv)
{
    fill_standard_descriptors();
    options_parse(argc, argv);
    switch (settings.command) {
    case COMMAND_EXEC:
        return command_exec();
    case COMMAND_EXPLAIN:
        return command_explain();
    default:
        return command_serve();
    }
}
