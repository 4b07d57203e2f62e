#include "proxy/profile/profile.h"

#include "proxy/config/options.h"
#include "proxy/observe/log.h"
#include "proxy/profile/adapter.h"
#include "proxy/profile/project.h"
#include "proxy/profile/rivals.h"
#include "proxy/profile/scratch.h"

#include <stdlib.h>

static const char *const SSLMODE_NAMES[] = {"disable", "prefer", "require", "verify-ca",
                                            "verify-full"};

struct profile {
    struct target *target;
    const struct adapter *adapter;
    struct route route;
    const char *package_warning;
};

static const struct adapter *find_adapter(struct target *target)
{
    static const struct adapter *const adapters[] = {&ADAPTER_POSTGRES, &ADAPTER_REDSHIFT};
    const char *type = target_get(target, "type");

    for (size_t i = 0; type && i < COUNT_OF(adapters); i++) {
        if (strcmp(type, adapters[i]->type) == 0)
            return adapters[i];
    }
    target_die(target, "type",
               "is neither postgres nor redshift; choose another target, or give ddlgate "
               "--upstream and have the profile read DDLGATE_HOST and DDLGATE_PORT");
}

/* A project that tells its warehouses apart by a field that we change would take another path. */
static void check_mention(struct profile *profile, const char *field,
                          bool (*keep)(struct target *target))
{
    struct target *target = profile->target;
    struct mention mention = project_find_mention(target->invocation.project_directory, field);

    if (!target_keep(target, mention.place) || (keep && keep(target)))
        return;
    profile->package_warning = target_keep(
        target, xformat("%s reads target.%s, which would be ddlgate's and not the warehouse's",
                        mention.place, field));
    if (!mention.in_package)
        options_die("%s; use target.name or env_var() there", profile->package_warning);
}

struct profile *profile_load(char **command)
{
    struct profile *profile = xalloc(sizeof(*profile));
    struct target *target = profile->target = target_find(command);
    struct route *route = &profile->route;

    profile->adapter = find_adapter(target);
    target->has_secret = false;
    route->address = route->named = target_endpoint(target);
    bool is_secret = target->has_secret;
    profile->adapter->read(target, route);
    check_mention(profile, "host", profile->adapter->keep_host);
    check_mention(profile, "port", NULL);

    options_adopt_upstream(&route->address, &route->named, route->sslmode, route->ca);
    /* dbt masks such a variable in its own log. */
    if (is_secret)
        snprintf(settings.upstream.text, sizeof(settings.upstream.text), "*****");
    return profile;
}

static void write_directory(struct target *target)
{
    const char *original =
        target_keep(target, realpath(target->invocation.profiles_directory, NULL));
    struct buffer text = {};

    document_dump(target->profiles, &text);
    free(scratch_add_secret("profiles.yml", buffer_slice(&text)));
    buffer_free(&text);
    /* dbt keeps the user's anonymous id beside the profile. */
    if (original)
        scratch_add_link(".user.yml", target_keep(target, xformat("%s/.user.yml", original)));
    invocation_redirect(&target->invocation, scratch_directory());
}

static void warn(const char *reason)
{
    if (reason)
        event_emit(EVENT_PROFILE_WARNING, json_pack("{s:o}", "reason", log_text(reason)));
}

void profile_redirect(struct profile *profile, const struct endpoint *proxy)
{
    struct target *target = profile->target;

    if (!target->keeps_host)
        target_set_text(target, "host", proxy->host);
    target_set_plain(target, "port", proxy->port);
    if (profile->adapter->redirect)
        profile->adapter->redirect(target, &profile->route, proxy);
    write_directory(target);

    event_emit(EVENT_PROFILE,
               json_pack("{s:o,s:o,s:o,s:s}", "path", log_text(target->profiles->name), "profile",
                         log_text(target->profile_name), "target", log_text(target->name),
                         "sslmode", SSLMODE_NAMES[settings.sslmode]));
    warn(profile->route.warning);
    warn(profile->package_warning);
}

char *profile_reason_to_refuse(const struct profile *profile)
{
    const struct target *target = profile->target;
    char *rival = target->invocation.may_read_other_profiles ? rivals_find(target) : NULL;

    if (!rival)
        return NULL;
    char *reason = xformat(
        "%s has changed to a directory where dbt would read %s, but this ddlgate serves %s; put "
        "`ddlgate exec --` directly in front of each dbt, or, if each is to use the latter, set "
        "DBT_PROFILES_DIR to its directory's absolute path",
        target->invocation.arguments[0], rival, target->profiles->name);
    free(rival);
    return reason;
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    target_free(profile->target);
    free(profile);
}
