/*
 * The target in profiles.yml that dbt will use. Strings returned here last as long as the target.
 */
#pragma once

#include "proxy/config/endpoint.h"
#include "proxy/profile/document.h"
#include "proxy/profile/invocation.h"

struct target {
    struct invocation invocation;
    struct document *profiles;
    struct document *vars;
    const char *profile_name;
    const char *name;
    int fields;      /* a mapping that no other target shares */
    bool has_secret; /* some field that was read comes from a DBT_ENV_SECRET_ variable */
    bool keeps_host; /* the host field stays, and the driver is sent to the proxy another way */
    char **strings;
    size_t string_count;
};

/* Chooses as dbt would. If there is no such target, that ends the process. */
struct target *target_find(char **arguments);
void target_free(struct target *target);

/* Ends the process with a line about one of the target's fields. */
[[noreturn]] void target_die(const struct target *target, const char *field, const char *problem);

/* Takes over text, to be freed with the target. */
const char *target_keep(struct target *target, char *text);

/* A field's value, or NULL if it is absent. Jinja that cannot be rendered ends the process. */
const char *target_get(struct target *target, const char *field);

/* Whether a field has a value. Jinja that cannot be rendered counts as one. */
bool target_has(struct target *target, const char *field);

/* The host and port. */
struct endpoint target_endpoint(struct target *target);

void target_set_text(struct target *target, const char *field, const char *text);
/* For a number or a boolean. */
void target_set_plain(struct target *target, const char *field, const char *text);
