#include "proxy/profile/target.h"

#include "proxy/config/options.h"
#include "proxy/profile/jinja.h"

#include <stdlib.h>
#include <unistd.h>

const char *target_keep(struct target *target, char *text)
{
    target->strings = xgrow(target->strings, target->string_count, sizeof(char *));
    target->strings[target->string_count++] = text;
    return text;
}

void target_die(const struct target *target, const char *field, const char *problem)
{
    options_die("%s, target \"%s\" of profile \"%s\": \"%s\" %s", target->profiles->name,
                target->name, target->profile_name, field, problem);
}

/* An absent or null value has neither a text nor a problem. */
static struct rendering render(struct target *target, struct document *document, int mapping,
                               const char *key)
{
    int node = document_get(document, mapping, key);
    const char *template = document_text(document, node);
    struct rendering rendering = {};

    if (template)
        rendering = jinja_render(template, target->vars);
    else if (!document_is_null(document, node))
        rendering.problem = xstrdup("is a list or a mapping; Jinja needs quotes around it");
    target_keep(target, rendering.text);
    target_keep(target, rendering.problem);
    return rendering;
}

/* The `profile` of a project or the `target` of a profile. key is also the name of dbt's flag. */
static const char *read_name(struct target *target, struct document *document, int mapping,
                             const char *key)
{
    struct rendering name = render(target, document, mapping, key);

    if (name.problem)
        options_die("%s: \"%s\" %s; or give dbt --%s", document->name, key, name.problem, key);
    return name.text;
}

static const char *profile_of_project(struct target *target)
{
    struct document *project = document_read(
        target_keep(target, xformat("%s/dbt_project.yml", target->invocation.project_directory)));
    const char *name = read_name(target, project, DOCUMENT_ROOT, "profile");

    if (!name)
        options_die("%s names no profile; add one, or give dbt --profile", project->name);
    document_free(project);
    return name;
}

/* A script's --profile or --target may mean something of its own, unless the name is in mapping. */
static const char *requested(struct target *target, int mapping, const char *name,
                             const char *variable)
{
    if (name && !target->invocation.runs_dbt && !document_get(target->profiles, mapping, name))
        return invocation_variable(variable);
    return name;
}

/* Gives mapping its own copy of a member, so that a change reaches none of the member's aliases. */
static int detach(struct target *target, int mapping, const char *key, const char *required_key)
{
    struct document *profiles = target->profiles;
    int member = document_get(profiles, mapping, key);

    if (!document_get(profiles, member, required_key))
        return 0;
    member = document_copy(profiles, member);
    document_set(profiles, mapping, key, member);
    return member;
}

static int choose_profile(struct target *target)
{
    struct document *profiles = target->profiles;
    const char *name = requested(target, DOCUMENT_ROOT, target->invocation.profile, "PROFILE");

    target->profile_name = name = name ? name : profile_of_project(target);
    if (!document_get(profiles, DOCUMENT_ROOT, name))
        options_die("%s has no profile \"%s\"; it has: %s", profiles->name, name,
                    document_keys(profiles, DOCUMENT_ROOT));
    int profile = detach(target, DOCUMENT_ROOT, name, "outputs");
    if (!profile)
        options_die("%s: profile \"%s\" has no \"outputs\"", profiles->name, name);
    return profile;
}

static void choose_target(struct target *target, int profile)
{
    struct document *profiles = target->profiles;
    int all = document_get(profiles, profile, "outputs");
    const char *name = requested(target, all, target->invocation.target, "TARGET");

    if (!name)
        name = read_name(target, profiles, profile, "target");
    target->name = name = name ? name : "default";
    int outputs = detach(target, profile, "outputs", name);
    if (!outputs)
        options_die("%s: profile \"%s\" has no target \"%s\"; it has: %s", profiles->name,
                    target->profile_name, name, document_keys(profiles, all));
    target->fields = detach(target, outputs, name, "type");
    if (!target->fields)
        target_die(target, "type", "is missing");
}

struct target *target_find(char **arguments)
{
    struct target *target = xalloc(sizeof(*target));
    struct invocation *invocation = &target->invocation;

    invocation_read(invocation, arguments);
    if (!invocation->project_directory)
        options_die("there is no dbt_project.yml here or in a directory above; run this in a dbt "
                    "project, set DBT_PROJECT_DIR, or name the warehouse with --upstream");
    const char *path =
        target_keep(target, xformat("%s/profiles.yml", invocation->profiles_directory));
    if (access(path, F_OK) != 0)
        options_die("there is no %s; as for dbt, name its directory with --profiles-dir or "
                    "DBT_PROFILES_DIR",
                    path);
    target->profiles = document_read(path);
    if (invocation->vars)
        target->vars = document_parse("--vars", slice_of(invocation->vars));
    choose_target(target, choose_profile(target));
    return target;
}

void target_free(struct target *target)
{
    while (target->string_count)
        free(target->strings[--target->string_count]);
    free(target->strings);
    document_free(target->profiles);
    document_free(target->vars);
    invocation_free(&target->invocation);
    free(target);
}

const char *target_get(struct target *target, const char *field)
{
    struct rendering value = render(target, target->profiles, target->fields, field);

    if (value.problem)
        target_die(target, field, value.problem);
    target->has_secret |= value.is_secret;
    return value.text;
}

bool target_has(struct target *target, const char *field)
{
    struct rendering value = render(target, target->profiles, target->fields, field);

    return value.problem || (value.text && *value.text);
}

/*
 * variable is the one by which `exec --upstream` gives a profile this part of the proxy's address.
 * A profile that reads it names the warehouse only by a default other than ddlgate's own port.
 */
static const char *get_address_part(struct target *target, const char *field, const char *variable)
{
    struct document *profiles = target->profiles;
    const char *template = document_text(profiles, document_get(profiles, target->fields, field));
    const char *rendered = render(target, profiles, target->fields, field).text;

    if (template && strstr(template, variable) && !getenv(variable) &&
        (!rendered || strcmp(rendered, SERVE_PORT) == 0))
        target_die(target, field,
                   xformat("reads %s, so it does not name the warehouse; give ddlgate --upstream, "
                           "or put the warehouse's own address in the profile",
                           variable));
    const char *value = target_get(target, field);
    if (!value)
        target_die(target, field, "is missing");
    return value;
}

struct endpoint target_endpoint(struct target *target)
{
    const char *host = get_address_part(target, "host", "DDLGATE_HOST");
    const char *port = get_address_part(target, "port", "DDLGATE_PORT");
    struct endpoint endpoint;

    if (!*host || *host == '/' || *host == '@')
        target_die(target, "host",
                   "means a Unix socket, and ddlgate connects by TCP; use localhost instead");
    if (strchr(host, ','))
        target_die(target, "host", "is a list, and ddlgate serves one warehouse; name one host");
    if (endpoint_parse(&endpoint, "localhost", port) || !strtoul(port, NULL, 10))
        target_die(target, "port", "must be a number from 1 to 65535");
    if (endpoint_parse(&endpoint, host, port) || strcmp(endpoint.host, host) != 0)
        target_die(target, "host", "must be a host name or an address, with no port or path");
    return endpoint;
}

void target_set_text(struct target *target, const char *field, const char *text)
{
    document_set(target->profiles, target->fields, field,
                 document_add_scalar(target->profiles, text, false));
}

void target_set_plain(struct target *target, const char *field, const char *text)
{
    document_set(target->profiles, target->fields, field,
                 document_add_scalar(target->profiles, text, true));
}
