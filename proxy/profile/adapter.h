/* What differs between dbt-postgres and dbt-redshift: how their drivers read a target. */
#pragma once

#include "proxy/config/settings.h"
#include "proxy/profile/target.h"

/* How dbt would have reached the warehouse by itself. */
struct route {
    struct endpoint named;   /* the target's host and port */
    struct endpoint address; /* where the driver would connect */
    enum sslmode sslmode;
    const char *ca;      /* NULL for the system's roots */
    const char *warning; /* or NULL */
};

struct adapter {
    const char *type;
    /* Completes a route that has its endpoints. What cannot pass through ends the process. */
    void (*read)(struct target *target, struct route *route);
    /* Tries to make do without changing the target's host. May be NULL. */
    bool (*keep_host)(struct target *target);
    /* Makes up for the change of host and port, in the target and the environment. May be NULL. */
    void (*redirect)(struct target *target, const struct route *route,
                     const struct endpoint *proxy);
};

extern const struct adapter ADAPTER_POSTGRES;
extern const struct adapter ADAPTER_REDSHIFT;

/* The mode that libpq's name stands for. An unknown name ends the process. */
enum sslmode adapter_sslmode(const struct target *target, const char *name);
