/*
 * Every dbt that the command starts gets our copy of profiles.yml. One that a script starts in
 * another project would have read that project's file, and would now build in the wrong warehouse.
 */
#pragma once

#include "proxy/profile/target.h"

/*
 * If a process of the command is now in a directory where dbt would read other settings for the
 * target's profile, returns the path of that profiles.yml, which the caller frees. Otherwise NULL.
 */
char *rivals_find(const struct target *target);
