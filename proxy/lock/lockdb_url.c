#include "proxy/lock/lockdb_url.h"

#include "proxy/config/settings.h"
#include "proxy/net/roots.h"

#include <assert.h>
#include <libpq-fe.h>
#include <limits.h>
#include <unistd.h>
#include <uv.h>

/* With these, a silent server is noticed within 10 s. */
static const struct lockdb_parameter DEFAULTS[] = {
    {"application_name", "ddlgate"},
    {"connect_timeout", "4"},
    {"keepalives_idle", "4"},
    {"keepalives_interval", "2"},
    {"keepalives_count", "3"},
    {"tcp_user_timeout", "10000"},
    {0},
};

static char *system_roots; /* NULL unless they are to be used */

static void add(struct lockdb_parameters *parameters, const struct lockdb_parameter *list)
{
    size_t count = 0;

    while (parameters->keywords[count])
        count++;
    for (; list && list->keyword; list++, count++) {
        assert(count < LOCKDB_PARAMETER_LIMIT - 1);
        parameters->keywords[count] = list->keyword;
        parameters->values[count] = list->value;
    }
}

struct lockdb_parameters lockdb_url_parameters(const struct lockdb_parameter *overrides)
{
    const struct lockdb_parameter url[] = {{"dbname", settings.lock_url}, {0}};
    const struct lockdb_parameter roots[] = {
        {"sslmode", "verify-full"}, {"sslrootcert", system_roots}, {0}};
    struct lockdb_parameters parameters = {};

    add(&parameters, DEFAULTS);
    add(&parameters, url);
    add(&parameters, system_roots ? roots : NULL);
    add(&parameters, overrides);
    return parameters;
}

static bool are_ports(const char *list)
{
    while (*(list += strspn(list, ", "))) {
        char *end;
        long port = strtol(list, &end, 10);

        if (port < 1 || port > UINT16_MAX)
            return false;
        list = end;
    }
    return true;
}

/* An unescaped @ or / in a password moves part of it into fields that errors do quote. */
static bool holds_stray_text(const PQconninfoOption *option)
{
    if (!option->val)
        return false;
    if (strcmp(option->keyword, "port") == 0)
        return !are_ports(option->val);
    return (strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0) &&
           *option->val && strchr(option->val + 1, '@');
}

static bool is_well_formed(void)
{
    PQconninfoOption *options = PQconninfoParse(settings.lock_url, NULL);
    bool valid = options;

    for (const PQconninfoOption *option = options; valid && option->keyword; option++)
        valid = !holds_stray_text(option);
    PQconninfoFree(options);
    return valid;
}

static const char *value_of(const PQconninfoOption *options, const char *keyword)
{
    while (options->keyword && strcmp(options->keyword, keyword) != 0)
        options++;
    return options->keyword && options->val ? options->val : "";
}

static bool has_own_roots_file(void)
{
    char home[PATH_MAX] = "";

    uv_os_homedir(home, &(size_t){sizeof(home)});
    char *path = xformat("%s/.postgresql/root.crt", home);
    bool found = access(path, F_OK) == 0;

    free(path);
    return found;
}

/*
 * libpq never turns to the system's roots by itself, and knows sslrootcert=system only from version
 * 16. verify-ca does not get them: with no name to check, any public certificate would pass.
 */
static bool wants_system_roots(void)
{
    /* With port 0, libpq merges the URL, variables and service file, but connects nowhere. */
    static const struct lockdb_parameter NOWHERE[] = {{"port", "0"}, {"password", "none"}, {0}};
    struct lockdb_parameters parameters = lockdb_url_parameters(NOWHERE);
    PGconn *unconnected = must(PQconnectStartParams(parameters.keywords, parameters.values, true));
    PQconninfoOption *options = must(PQconninfo(unconnected));
    const char *roots = value_of(options, "sslrootcert");
    bool verifies = strcmp(value_of(options, "sslmode"), "verify-full") == 0;
    bool wanted = strcmp(roots, "system") == 0 || (verifies && !*roots && !has_own_roots_file());

    PQconninfoFree(options);
    PQfinish(unconnected);
    return wanted;
}

char *lockdb_url_load(void)
{
    if (!is_well_formed())
        return xstrdup("not a libpq connection string, such as postgresql://user:password@host/db "
                       "(percent-encode any @ or / in the password; the value is not shown)");
    if (wants_system_roots())
        system_roots = xstrdup(system_roots_path());
    return NULL;
}
