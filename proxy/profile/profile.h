/* exec without --upstream: takes the warehouse from dbt's profile, and gives dbt one that leads
 * here. */
#pragma once

#include "proxy/config/endpoint.h"

struct profile;

/* Sets the upstream in settings. What cannot work through the proxy ends the process. */
struct profile *profile_load(char **command);

/* Changes the command's arguments and the environment, so that the chosen target leads to proxy. */
void profile_redirect(struct profile *profile, const struct endpoint *proxy);

/* The command's arguments and settings.upstream_ca may point into the profile until then. */
void profile_free(struct profile *profile);
