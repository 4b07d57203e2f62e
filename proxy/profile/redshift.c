/* dbt-redshift connects with redshift_connector, which reads much from the host's name. */
#include "proxy/profile/adapter.h"

#include <regex.h>

#define LABEL "([^.]+)\\."
#define AMAZON "(-dev)?\\.amazonaws\\.com"
#define PART_LIMIT 5

/* The first row that matches counts. The numbers are those of its groups, and 0 is none. */
static const struct host_form {
    const char *pattern;
    bool is_serverless;
    int work_group, account, region;
} HOST_FORMS[] = {
    {"^(.+)\\." LABEL LABEL "redshift-serverless" AMAZON, true, 1, 2, 3},
    {"^" LABEL LABEL "redshift-serverless" AMAZON, true, 0, 1, 2},
    {"^(.+)\\." LABEL LABEL "redshift" AMAZON, false, 0, 0, 3},
};

static const struct host_form *match_host(const char *host, regmatch_t parts[PART_LIMIT])
{
    for (size_t i = 0; i < COUNT_OF(HOST_FORMS); i++) {
        regex_t regex;

        regcomp(&regex, HOST_FORMS[i].pattern, REG_EXTENDED);
        bool matches = regexec(&regex, host, PART_LIMIT, parts, 0) == 0;
        regfree(&regex);
        if (matches)
            return &HOST_FORMS[i];
    }
    return NULL;
}

/* A value in the profile wins, as it does in the driver. */
static void fill_in(struct target *target, const char *field, const char *host,
                    const regmatch_t *parts, int group)
{
    size_t length = group ? (size_t)(parts[group].rm_eo - parts[group].rm_so) : 0;

    if (!target_has(target, field))
        target_set_text(target, field,
                        target_keep(target, xstrndup(host + parts[group].rm_so, length)));
}

static bool is_true(const char *text)
{
    return text &&
           (!strcasecmp(text, "true") || !strcasecmp(text, "yes") || !strcasecmp(text, "on"));
}

/* For a custom domain, the driver would have asked DNS and AWS about the name that we replace. */
static void require_for_custom_domain(struct target *target, const struct endpoint *named)
{
    static const char advice[] = "must be set for IAM login through ddlgate, since the host's "
                                 "name does not tell it; add it to the target";

    if (endpoint_is_loopback(named))
        return;
    if (!target_has(target, "region"))
        target_die(target, "region", advice);
    if (!target_has(target, "serverless_work_group") &&
        is_true(target_get(target, "is_serverless")))
        target_die(target, "serverless_work_group", advice);
}

static void fill_in_login(struct target *target, const struct endpoint *named, bool uses_iam)
{
    regmatch_t parts[PART_LIMIT];
    const struct host_form *form = match_host(named->host, parts);

    /* This is dbt's own test, which is looser than the driver's. */
    if (strstr(named->host, "serverless"))
        target_set_plain(target, "is_serverless", "true");
    if (!form && uses_iam)
        require_for_custom_domain(target, named);
    if (form)
        fill_in(target, "region", named->host, parts, form->region);
    if (form && form->is_serverless) {
        fill_in(target, "serverless_acct_id", named->host, parts, form->account);
        /* Even an empty one keeps the driver from taking our address for a custom domain. */
        fill_in(target, "serverless_work_group", named->host, parts, form->work_group);
    }
}

static void read_route(struct target *target, struct route *route)
{
    const char *mode = target_get(target, "sslmode");
    const char *method = target_get(target, "method");

    /* The driver checks the chain, against the system's roots, in every mode but disable. */
    route->sslmode = adapter_sslmode(target, mode ? mode : "prefer");
    if (route->sslmode == SSLMODE_PREFER || route->sslmode == SSLMODE_REQUIRE)
        route->sslmode = SSLMODE_VERIFY_CA;
    if (method && strcmp(method, "database") != 0)
        fill_in_login(target, &route->named, strncmp(method, "iam", strlen("iam")) == 0);
}

const struct adapter ADAPTER_REDSHIFT = {"redshift", read_route, NULL, NULL};
