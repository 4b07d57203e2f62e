/* dbt-postgres connects with libpq, which also reads variables, a service and files in $HOME. */
#include "proxy/config/options.h"
#include "proxy/profile/adapter.h"
#include "proxy/profile/dotenv.h"
#include "proxy/profile/environment.h"
#include "proxy/profile/pgpass.h"
#include "proxy/profile/scratch.h"

#include <libpq-fe.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOOPBACK "127.0.0.1"

/* Demands on the connection itself, which ends at ddlgate. */
static const struct {
    const char *keyword;
    const char *value;
    const char *variable;
} UNMET_DEMANDS[] = {
    {"channel_binding", "require", "PGCHANNELBINDING"},
    {"gssencmode", "require", "PGGSSENCMODE"},
    {"ssl_min_protocol_version", "TLSv1.3", "PGSSLMINPROTOCOLVERSION"},
};

/* What libpq takes from its variables and PGSERVICE for a keyword. It is empty for nothing. */
static const char *libpq_default(struct target *target, const char *keyword)
{
    PQconninfoOption *options = must(PQconndefaults());
    const char *value = "";

    for (const PQconninfoOption *option = options; option->keyword; option++) {
        if (strcmp(option->keyword, keyword) != 0)
            continue;
        value = option->val ? target_keep(target, xstrdup(option->val)) : "";
        if (option->envvar)
            dotenv_check(option->envvar, value);
    }
    PQconninfoFree(options);
    return value;
}

/* For a field that dbt hands to libpq under the same name. */
static const char *setting(struct target *target, const char *field)
{
    const char *value = target_get(target, field);

    return value ? value : libpq_default(target, field);
}

static const char *or_in_home(struct target *target, const char *path, const char *name)
{
    return *path ? path : target_keep(target, invocation_home_path(name));
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

static void check_demands(struct target *target)
{
    for (size_t i = 0; i < COUNT_OF(UNMET_DEMANDS); i++) {
        if (strcmp(libpq_default(target, UNMET_DEMANDS[i].keyword), UNMET_DEMANDS[i].value) == 0)
            options_die("libpq's %s=%s cannot pass through ddlgate; take it out of %s or the "
                        "service, and use sslmode verify-full",
                        UNMET_DEMANDS[i].keyword, UNMET_DEMANDS[i].value,
                        UNMET_DEMANDS[i].variable);
    }
}

/* ddlgate does not show the certificate itself: any user of this machine could then log in. */
static void check_client_certificate(struct target *target, struct route *route)
{
    const char *named = setting(target, "sslcert");

    if (!exists(or_in_home(target, named, ".postgresql/postgresql.crt")))
        return;
    if (*named)
        target_die(target, "sslcert",
                   "or PGSSLCERT names a client certificate, which cannot pass through ddlgate; "
                   "log in with a password instead");
    /* This file may well be for another server. */
    route->warning = "the client certificate ~/.postgresql/postgresql.crt cannot pass through "
                     "ddlgate; if the warehouse demands it, log in with a password instead";
}

static void check_revocation_list(struct target *target)
{
    if (exists(or_in_home(target, libpq_default(target, "sslcrl"), ".postgresql/root.crl")) ||
        *libpq_default(target, "sslcrldir"))
        options_die("libpq would check a revocation list (PGSSLCRL, PGSSLCRLDIR or "
                    "~/.postgresql/root.crl), and ddlgate cannot; to go on without that check, "
                    "give ddlgate --upstream-sslmode");
}

static void read_tls(struct target *target, struct route *route)
{
    const char *mode = target_get(target, "sslmode");

    route->sslmode =
        adapter_sslmode(target, mode && *mode ? mode : libpq_default(target, "sslmode"));
    if (route->sslmode != SSLMODE_DISABLE)
        check_client_certificate(target, route);
    if (settings.upstream_ca)
        return;

    const char *roots = or_in_home(target, setting(target, "sslrootcert"), ".postgresql/root.crt");
    bool ours = settings.sslmode != SSLMODE_UNSET;
    if (strcmp(roots, "system") == 0) {
        route->sslmode = SSLMODE_VERIFY_FULL;
    } else if (exists(roots)) {
        if (route->sslmode == SSLMODE_REQUIRE)
            route->sslmode = SSLMODE_VERIFY_CA;
        if (route->sslmode >= SSLMODE_VERIFY_CA || ours)
            route->ca = roots;
        if (route->sslmode >= SSLMODE_VERIFY_CA && !ours)
            check_revocation_list(target);
    } else if (route->sslmode >= SSLMODE_VERIFY_CA && !ours) {
        target_die(target, "sslmode",
                   xformat("needs the root certificate %s, which does not exist; name one with "
                           "sslrootcert",
                           roots));
    }
}

/*
 * PGHOSTADDR sends libpq to an address whatever the host is called. It does so for every
 * connection, so it is not for a script, which may well make others. A service's hostaddr wins.
 */
static bool keep_host(struct target *target)
{
    const char *address = libpq_default(target, "hostaddr");
    const char *variable = getenv("PGHOSTADDR");
    bool from_service = strcmp(address, variable ? variable : "") != 0;

    target->keeps_host =
        strcmp(address, LOOPBACK) == 0 || (target->invocation.runs_dbt && !from_service);
    return target->keeps_host;
}

static void read_route(struct target *target, struct route *route)
{
    const char *address = libpq_default(target, "hostaddr");

    dotenv_check("PGSERVICE", "");
    if (getenv("PGSERVICE"))
        dotenv_check("PGSERVICEFILE", "");
    if (*address) {
        route->address = endpoint_of(address, route->named.port);
        if (!endpoint_is_numeric(&route->address) || !keep_host(target))
            options_die("libpq's hostaddr would take dbt round ddlgate; take it out of PGHOSTADDR "
                        "or the service, and put the address in the profile's host");
    }
    check_demands(target);
    read_tls(target, route);
}

static void redirect_password_file(struct target *target, const struct endpoint *warehouse,
                                   const struct endpoint *proxy)
{
    const char *path = or_in_home(target, libpq_default(target, "passfile"), ".pgpass");
    struct buffer original = {};
    struct buffer translated = {};
    struct stat status;

    /* libpq ignores a file that is not plain, or that others may read. */
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & 077) &&
        buffer_add_path(&original, path)) {
        pgpass_translate(buffer_slice(&original).data, warehouse, proxy, &translated);
        char *file = scratch_add_secret("pgpass", buffer_slice(&translated));
        environment_set("PGPASSFILE", file);
        free(file);
    }
    buffer_free(&original);
    buffer_free(&translated);
}

static void redirect(struct target *target, const struct route *route, const struct endpoint *proxy)
{
    struct endpoint as_named =
        endpoint_of(target->keeps_host ? route->named.host : proxy->host, proxy->port);

    /*
     * Without TLS on loopback, SCRAM passes through and ddlgate never sees the password. Nor is
     * there a certificate's path, whose change from run to run would undo dbt's partial parsing.
     */
    target_set_text(target, "sslmode", "disable");
    /* libpq refuses that mode beside sslrootcert=system or sslnegotiation=direct. */
    target_set_text(target, "sslrootcert", "");
    environment_set("PGSSLNEGOTIATION", NULL);
    redirect_password_file(target, &route->named, &as_named);
    if (target->keeps_host)
        environment_set("PGHOSTADDR", proxy->host);
}

const struct adapter ADAPTER_POSTGRES = {"postgres", read_route, keep_host, redirect};
