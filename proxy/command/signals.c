#include "proxy/command/signals.h"

#include "proxy/config/options.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>
#include <uv.h>

/* uv_signal_t does not say where a signal came from, which exec has to know. */
static uv_poll_t watcher;
static int descriptor;
static signal_handler *on_signal;

static bool is_from_terminal(const struct signalfd_siginfo *info)
{
    /* A terminal's hang-up goes to the session's leader alone. */
    return info->ssi_code == SI_KERNEL && !(info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    struct signalfd_siginfo info;

    (void)poll, (void)status, (void)events;
    if (read(descriptor, &info, sizeof(info)) == sizeof(info))
        on_signal((int)info.ssi_signo, is_from_terminal(&info));
}

void signals_start(signal_handler *handler)
{
    static const int numbers[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2};
    sigset_t set;

    signal(SIGPIPE, SIG_IGN);
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaddset(&set, numbers[i]);
    sigprocmask(SIG_BLOCK, &set, NULL);
    on_signal = handler;
    descriptor = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);
    if (descriptor < 0 || uv_poll_init(uv_default_loop(), &watcher, descriptor) < 0)
        options_die("cannot watch for signals: %s", strerror(errno));
    uv_poll_start(&watcher, UV_READABLE, on_readable);
}

void signals_stop(void)
{
    uv_close((uv_handle_t *)&watcher, NULL);
    close(descriptor);
}
