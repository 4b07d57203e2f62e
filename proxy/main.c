#include "proxy/command/commands.h"
#include "proxy/config/options.h"
#include "proxy/config/settings.h"

int main(int argc, char **argv)
{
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
