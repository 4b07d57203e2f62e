#include "proxy/config/options.h"

#include "proxy/config/settings.h"
#include "proxy/config/values.h"

#include <ctype.h>
#include <getopt.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_USAGE 2
#define PROXYING (COMMAND_SERVE | COMMAND_EXEC)
#define ANY_COMMAND (PROXYING | COMMAND_EXPLAIN)
#define FIRST_OPTION_CODE 256
#define HELP_COLUMN 32

struct settings settings = {
    .command = COMMAND_SERVE, .log_level = LOG_LEVEL_UNSET, .sslmode = SSLMODE_UNSET};

static const struct setting {
    const char *name;
    const char *shape; /* NULL for a switch */
    const char *fallback;
    value_reader *read;
    void *target;
    unsigned commands;
    const char *help;
} SETTINGS[] = {
    {"upstream", "HOST[:PORT]", NULL, value_upstream, &settings.upstream, PROXYING,
     "the warehouse (default port 5432); exec can read it from dbt"},
    {"listen", "HOST:PORT", "127.0.0.1:" SERVE_PORT, value_address, &settings.listen, COMMAND_SERVE,
     "where clients connect"},
    {"log-sql", LOG_SQL_CHOICES, "rules", value_choice, &settings.log_sql, PROXYING,
     "whose SQL the log shows"},
    {"log-level", LOG_LEVEL_CHOICES, NULL, value_choice, &settings.log_level, PROXYING,
     "least level logged (default info; notice for exec on a terminal)"},
    {"log-format", LOG_FORMAT_CHOICES, "text", value_choice, &settings.log_format, PROXYING,
     "of the log, on stderr"},
    {"disable", "RULE[,RULE]", NULL, value_rules, &settings.rules.disabled, ANY_COMMAND,
     "turn rules off"},
    {"upstream-sslmode", SSLMODE_CHOICES, NULL, value_choice, &settings.sslmode, PROXYING,
     "as in libpq (default verify-full; prefer on loopback)"},
    {"upstream-ca", "FILE", NULL, value_text, &settings.upstream_ca, PROXYING,
     "roots that vouch for the warehouse (default the system's)"},
    {"tls-cert", "FILE", NULL, value_text, &settings.tls_cert, COMMAND_SERVE,
     "certificate chain shown to clients (default self-signed)"},
    {"tls-key", "FILE", NULL, value_text, &settings.tls_key, COMMAND_SERVE, "its private key"},
    {"allow-plaintext", NULL, NULL, value_switch, &settings.allow_plaintext, COMMAND_SERVE,
     "let remote clients connect without TLS"},
    {"allow-trust", NULL, NULL, value_switch, &settings.allow_trust, COMMAND_SERVE,
     "let remote clients in when the warehouse asks no password"},
    {"build-wait-limit", "DURATION", "1h", value_duration, &settings.rules.build_wait_limit_ms,
     ANY_COMMAND, "fail a model that has waited this long for another job"},
    {"vacuum-slots", "N", "1", value_slots, &settings.vacuum_slots, PROXYING,
     "VACUUMs that may run together"},
    {"vacuum-wait-limit", "DURATION", "none", value_duration, &settings.vacuum_wait_limit_ms,
     PROXYING, "fail a VACUUM that has waited this long"},
    {"vacuum-mode", "wait|background", "wait", value_either, &settings.rules.vacuum_in_background,
     ANY_COMMAND, "whether dbt waits for its VACUUMs"},
    {"vacuum-incremental", NULL, NULL, value_switch, &settings.rules.vacuum_incremental,
     ANY_COMMAND, "vacuum each incremental model, with no hook"},
    {"lock-url", "URL", NULL, value_text, &settings.lock_url, PROXYING,
     "a PostgreSQL through which replicas share the mutex"},
    {"cluster-name", "NAME", "default", value_text, &settings.cluster_name, PROXYING,
     "replicas with one name share one mutex"},
    {"http", "HOST:PORT", NULL, value_address, &settings.http, PROXYING,
     "serve /metrics, /status, /healthz and /readyz"},
    {"stop-timeout", "DURATION", "25s", value_duration, &settings.stop_timeout_ms, COMMAND_SERVE,
     "how long SIGTERM lets work finish"},
    {"strict", NULL, NULL, value_switch, &settings.strict, COMMAND_EXEC,
     "exec: fail on any loss, no client or an unshared VACUUM"},
    {"report", "FILE", NULL, value_report, &settings.reports, COMMAND_EXEC,
     "exec: write a report, as .json or .html; may be repeated"},
    {"allow-loss", "KIND[,KIND]", NULL, value_losses, &settings.rules.allowed_losses, COMMAND_EXEC,
     "exec: kinds of lost object that --strict excuses"},
    {"redshift", NULL, NULL, value_switch, &settings.redshift, COMMAND_EXPLAIN,
     "explain: read Redshift's dialect"},
};

static bool given[COUNT_OF(SETTINGS)];
static char *kept_values[COUNT_OF(SETTINGS)];

void options_die(const char *format, ...)
{
    va_list arguments;
    char line[1024];

    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    for (char *at = line; *at; at++)
        *at = iscntrl((unsigned char)*at) ? ' ' : *at;
    fprintf(stderr, "ddlgate: %s\n", line);
    _exit(EXIT_USAGE);
}

static void print_option(const char *name, const char *shape, const char *help,
                         const char *fallback)
{
    int width = printf("  --%s%s%s", name, shape ? " " : "", shape ? shape : "");

    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s", HELP_COLUMN - width, "", help);
    if (fallback)
        printf(" (default %s)", fallback);
    putchar('\n');
}

static void print_help(void)
{
    puts("Usage: ddlgate --upstream HOST[:PORT] [options]\n"
         "       ddlgate exec [options] -- COMMAND [ARGUMENT]...\n"
         "       ddlgate explain [options] [FILE]\n\n"
         "A PostgreSQL and Redshift proxy for dbt. Builds and VACUUMs take turns. On\n"
         "PostgreSQL, readers go on during a rebuild, and indexes, views and row security\n"
         "survive it. exec serves for the life of one command; explain needs no server.\n\n"
         "Options:");
    for (const struct setting *s = SETTINGS; s < SETTINGS + COUNT_OF(SETTINGS); s++)
        print_option(s->name, s->shape, s->help, s->fallback);
    print_option("help", NULL, "show this", NULL);
    print_option("version", NULL, "show the version", NULL);
    fputs("\nRules:", stdout);
    for (unsigned i = 0; RULES[i]; i++)
        printf("%s %s", i ? "," : "", RULES[i]->name);
    puts("\n\nEach setting is also a variable: --vacuum-slots is DDLGATE_VACUUM_SLOTS. "
         "The flag wins.");
}

/* The size of the white space that starts text. Web pages add no-break and zero-width spaces. */
static size_t space_at(const char *text)
{
    static const char *const invisible[] = {"\u00a0", "\u200b", "\ufeff"};

    for (size_t i = 0; i < COUNT_OF(invisible); i++) {
        if (strncmp(text, invisible[i], strlen(invisible[i])) == 0)
            return strlen(invisible[i]);
    }
    return isspace((unsigned char)*text) ? 1 : 0;
}

static char *trimmed(const char *text)
{
    size_t length = 0;

    while (space_at(text))
        text += space_at(text);
    for (size_t at = 0; text[at];) {
        if (space_at(text + at))
            at += space_at(text + at);
        else
            length = ++at;
    }
    return xstrndup(text, length);
}

/* A pasted connection string may hold a password, before an @ or as a parameter. */
static char *without_secrets(const char *text)
{
    size_t end = strcspn(text, "?;=");
    const char *at = strrchr(text, '@');
    size_t start = at ? (size_t)(at - text) : 0;

    if (start > end)
        return xstrdup("...");
    return xformat("%s%.*s%s", at ? "..." : "", (int)(end - start), text + start,
                   text[end] ? "..." : "");
}

static void apply(size_t index, const char *origin, const char *text)
{
    const struct setting *setting = &SETTINGS[index];

    free(kept_values[index]);
    kept_values[index] = trimmed(text);
    given[index] = true;
    const char *problem = setting->read(kept_values[index], setting->shape, setting->target);
    if (problem) {
        free(kept_values[index]);
        kept_values[index] = without_secrets(text);
        options_die("%s \"%s\": %s", origin, kept_values[index], problem);
    }
}

static void apply_flag(size_t index, const char *value)
{
    char flag[64];

    snprintf(flag, sizeof(flag), "--%s", SETTINGS[index].name);
    if (!(SETTINGS[index].commands & settings.command))
        options_die("%s does not apply to this command; see ddlgate --help", flag);
    apply(index, flag, value ? value : "true");
}

static void apply_environment(size_t index)
{
    const struct setting *setting = &SETTINGS[index];
    char variable[64];

    snprintf(variable, sizeof(variable), "DDLGATE_%s", setting->name);
    for (char *at = variable; *at; at++)
        *at = (char)(*at == '-' ? '_' : toupper((unsigned char)*at));

    const char *value = setting->commands & settings.command ? getenv(variable) : NULL;
    if (value && value[strspn(value, " \t\r\n")])
        apply(index, variable, value);
    else if (setting->fallback)
        apply(index, variable, setting->fallback);
}

static void read_flags(int argc, char **argv)
{
    struct option flags[COUNT_OF(SETTINGS) + 3] = {{"help", no_argument, NULL, 'h'},
                                                   {"version", no_argument, NULL, 'V'}};
    /* exec's options end where the command begins, so that the command keeps its own. */
    const char *letters = settings.command == COMMAND_EXEC ? "+:h" : ":h";

    for (int i = 0; i < (int)COUNT_OF(SETTINGS); i++) {
        flags[i + 2] = (struct option){SETTINGS[i].name,
                                       SETTINGS[i].shape ? required_argument : optional_argument,
                                       NULL, FIRST_OPTION_CODE + i};
    }
    for (int code, at = optind; (code = getopt_long(argc, argv, letters, flags, NULL)) != -1;
         at = optind) {
        const char *typed = argv[optind > at ? optind - 1 : at];

        switch (code) {
        case 'h':
            print_help();
            exit(EXIT_SUCCESS);
        case 'V':
            puts("ddlgate " DDLGATE_VERSION);
            exit(EXIT_SUCCESS);
        case ':':
            options_die("%s needs a value", typed);
        case '?':
            options_die("unknown option %.*s; see ddlgate --help", (int)strcspn(typed, "="), typed);
        default:
            apply_flag((size_t)(code - FIRST_OPTION_CODE), optarg);
        }
    }
    settings.operands = argv + optind;
}

static void check_operands(void)
{
    char **surplus = settings.operands;

    if (settings.command == COMMAND_EXEC) {
        if (!*settings.operands)
            options_die("exec needs a command, as in: ddlgate exec -- dbt build");
        return;
    }
    if (settings.command == COMMAND_EXPLAIN && *surplus)
        surplus++;
    if (*surplus)
        options_die("unexpected argument \"%s\"; see ddlgate --help", without_secrets(*surplus));
}

static void require_ca_for_verify_ca(void)
{
    /* With no name to check, the system's roots would vouch for any public certificate. */
    if (settings.sslmode == SSLMODE_VERIFY_CA && !settings.upstream_ca)
        options_die("--upstream-sslmode verify-ca needs --upstream-ca");
}

static void complete_sslmode(void)
{
    bool loopback = endpoint_is_loopback(&settings.upstream);

    if (settings.sslmode == SSLMODE_UNSET)
        settings.sslmode = loopback && !settings.upstream_ca ? SSLMODE_PREFER : SSLMODE_VERIFY_FULL;
    /* As in libpq, naming a CA turns require into verify-ca. */
    if (settings.sslmode == SSLMODE_REQUIRE && settings.upstream_ca)
        settings.sslmode = SSLMODE_VERIFY_CA;
}

void options_adopt_upstream(const struct endpoint *address, const struct endpoint *certified,
                            enum sslmode sslmode, const char *ca)
{
    settings.upstream = *address;
    settings.certified = *certified;
    if (!settings.upstream_ca && settings.sslmode >= SSLMODE_VERIFY_CA)
        settings.upstream_ca = ca;
    require_ca_for_verify_ca();
    if (settings.sslmode == SSLMODE_UNSET && (sslmode >= SSLMODE_REQUIRE || !settings.upstream_ca))
        settings.sslmode = sslmode;
    complete_sslmode();
}

static void complete_proxy_settings(void)
{
    if (!*settings.upstream.host && settings.command == COMMAND_EXEC)
        return;
    if (!*settings.upstream.host)
        options_die("--upstream (or DDLGATE_UPSTREAM) is required; see ddlgate --help");
    if (endpoint_reaches(&settings.upstream, &settings.listen))
        options_die("--upstream \"%s\" is ddlgate's own --listen address", settings.upstream.text);
    if (!settings.tls_cert != !settings.tls_key)
        options_die("--tls-cert and --tls-key go together");
    settings.certified = settings.upstream;
    require_ca_for_verify_ca();
    complete_sslmode();
}

/* A terminal that ddlgate shares with dbt is mostly for dbt's lines. */
static enum log_level default_log_level(void)
{
    bool shared = settings.command == COMMAND_EXEC && isatty(STDERR_FILENO);

    return shared && settings.log_sql != LOG_SQL_ALL ? LOG_LEVEL_NOTICE : LOG_LEVEL_INFO;
}

void options_parse(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "exec") == 0)
        settings.command = COMMAND_EXEC;
    else if (argc > 1 && strcmp(argv[1], "explain") == 0)
        settings.command = COMMAND_EXPLAIN;
    if (settings.command != COMMAND_SERVE)
        read_flags(argc - 1, argv + 1);
    else
        read_flags(argc, argv);

    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++) {
        if (!given[i])
            apply_environment(i);
    }
    check_operands();
    if (settings.log_level == LOG_LEVEL_UNSET)
        settings.log_level = default_log_level();
    if (settings.command & PROXYING)
        complete_proxy_settings();
}
