/* exec without --upstream takes the warehouse from dbt's profile, and leads a copy of that here. */
#pragma once

#include "proxy/config/endpoint.h"

struct profile;

/* Sets the upstream in settings. What cannot work through the proxy ends the process. */
struct profile *profile_load(char **command);

/* Changes the command's arguments and the environment, so that the chosen target leads to proxy. */
void profile_redirect(struct profile *profile, const struct endpoint *proxy);

/* Why a client that connects now may be meant for another warehouse, or NULL. The caller frees it.
 */
char *profile_reason_to_refuse(const struct profile *profile);

/* The command's arguments and settings.upstream_ca may point into the profile until then. */
void profile_free(struct profile *profile);
