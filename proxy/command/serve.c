/* Serves until stopped. */
#include "proxy/command/commands.h"
#include "proxy/command/service.h"
#include "proxy/config/settings.h"

#include <signal.h>
#include <stdlib.h>

static void on_signal(int number, bool from_terminal)
{
    (void)from_terminal;
    if (number == SIGHUP)
        service_reload_certificates();
    else if (number == SIGUSR1)
        service_log_status();
    else if (number == SIGUSR2)
        return;
    else if (service_is_draining() || number == SIGQUIT)
        service_abort();
    else
        service_drain(settings.stop_timeout_ms);
}

int command_serve(void)
{
    service_start(on_signal);
    service_run();
    return EXIT_SUCCESS;
}
