/* Serves for the life of one command. */
#include "proxy/command/commands.h"
#include "proxy/command/service.h"
#include "proxy/config/options.h"
#include "proxy/config/settings.h"
#include "proxy/login/greeting.h"
#include "proxy/net/roots.h"
#include "proxy/net/tls.h"
#include "proxy/profile/environment.h"
#include "proxy/profile/profile.h"
#include "proxy/profile/scratch.h"
#include "proxy/report/report.h"
#include "proxy/wire/conn.h"

#include <errno.h>
#include <fcntl.h>
#include <openssl/pem.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

/* As shells have them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

static uv_process_t child;
static struct profile *profile; /* NULL with --upstream */
static bool running;
static bool has_own_group;
static bool under_nohup;
static int exit_status;

/* The roots that the command would have trusted. As in OpenSSL, a missing file means none. */
static struct buffer read_roots(void)
{
    const char *path = system_roots_path();
    struct buffer roots = {};

    if (!buffer_add_path(&roots, path) && errno != ENOENT)
        options_die("%s \"%s\": %s", X509_get_default_cert_file_env(), path, strerror(errno));
    return roots;
}

/* Has the command trust those roots and our certificate. Empties roots. */
static void give_bundle(struct buffer *roots)
{
    BIO *pem = must(BIO_new(BIO_s_mem()));
    char *certificate;

    PEM_write_bio_X509(pem, tls_certificate());
    int length = (int)BIO_get_mem_data(pem, &certificate);
    buffer_printf(roots, "\n%.*s", length, certificate);
    char *path = scratch_add_file("roots.pem", buffer_slice(roots));
    environment_set(X509_get_default_cert_file_env(), path);
    free(path);
    BIO_free(pem);
    buffer_free(roots);
}

static char *reason_to_refuse(void)
{
    return profile_reason_to_refuse(profile);
}

/* With a profile, the variables stay unset, since they could lead a second target to the proxy. */
static void give_address(const struct endpoint *address)
{
    if (profile) {
        profile_redirect(profile, address);
        greeting_set_guard(reason_to_refuse);
        return;
    }
    environment_set("DDLGATE_HOST", address->host);
    environment_set("DDLGATE_PORT", address->port);
}

static void after_command(int status)
{
    running = false;
    exit_status = status;
    uv_close((uv_handle_t *)&child, NULL);
    /* Anything that it left behind must not keep us, but what is deferred still runs. */
    conns_drop_clients();
    service_drain(0);
}

static const char *why_no_client(bool command_failed)
{
    if (!profile)
        return "the command may have gone straight to the warehouse: with --upstream, its profile "
               "must read DDLGATE_HOST and DDLGATE_PORT; leave out --upstream to use it as it is";
    if (command_failed)
        return "the command may have failed before it connected; see its own output";
    return "dbt had nothing to run, or went straight to the warehouse because a script chose "
           "another target or profiles directory; choose those with DBT_TARGET and "
           "DBT_PROFILES_DIR instead";
}

static void on_exit_of_child(uv_process_t *process, int64_t status, int signal_number)
{
    (void)process;
    if (!conns_accepted())
        event_emit(EVENT_NO_CLIENT, json_pack("{s:s,s:s}", "reason", "nothing connected to ddlgate",
                                              "hint", why_no_client(status || signal_number)));
    after_command(signal_number ? EXIT_SIGNALLED + signal_number : (int)status);
}

/* The proxy goes on serving meanwhile, since dbt cancels its queries through it. */
static void on_signal(int number, bool from_terminal)
{
    if (number == SIGHUP && under_nohup)
        return;
    if (running && has_own_group)
        kill(-child.pid, number);
    else if (running && !from_terminal)
        uv_process_kill(&child, number);
    else if (!running && number != SIGUSR1 && number != SIGUSR2)
        service_abort();
}

static bool has_terminal(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC);

    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

/* The service has raised our limit on open files, but the command is to have the one given. */
static int spawn_with_limit(const uv_process_options_t *options, struct rlimit files)
{
    struct rlimit ours = {};

    getrlimit(RLIMIT_NOFILE, &ours);
    setrlimit(RLIMIT_NOFILE, &files);
    int status = uv_spawn(uv_default_loop(), &child, options);
    setrlimit(RLIMIT_NOFILE, &ours);
    return status;
}

static void spawn(struct rlimit files)
{
    uv_stdio_container_t stdio[3];

    for (int fd = 0; fd < 3; fd++)
        stdio[fd] = (uv_stdio_container_t){.flags = UV_INHERIT_FD, .data.fd = fd};
    /*
     * A second SIGINT would stop dbt from cancelling. A runner may signal our whole group, so the
     * command gets a group of its own, unless it needs ours to use the terminal.
     */
    has_own_group = under_nohup || !has_terminal();
    const uv_process_options_t options = {
        .file = settings.operands[0],
        .args = settings.operands,
        .env = environment_get(),
        .flags = has_own_group ? UV_PROCESS_DETACHED : 0,
        .stdio = stdio,
        .stdio_count = COUNT_OF(stdio),
        .exit_cb = on_exit_of_child,
    };
    int status = spawn_with_limit(&options, files);

    running = status == 0;
    if (!running) {
        event_emit(EVENT_COMMAND_FAILED, json_pack("{s:o,s:s}", "command", log_text(options.file),
                                                   "reason", uv_strerror(status)));
        after_command(status == UV_ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
}

int command_exec(void)
{
    struct rlimit given_files = {};
    struct sigaction hangup = {};

    getrlimit(RLIMIT_NOFILE, &given_files);
    sigaction(SIGHUP, NULL, &hangup);
    under_nohup = hangup.sa_handler == SIG_IGN;

    report_start();
    profile = *settings.upstream.host ? NULL : profile_load(settings.operands);
    struct buffer roots = read_roots();
    struct endpoint address = service_start(on_signal);

    give_bundle(&roots);
    give_address(&address);
    environment_set("DDLGATE_LOCK_URL", NULL);
    spawn(given_files);
    service_run();
    scratch_remove();
    environment_free();
    profile_free(profile);
    return report_finish(exit_status);
}
