/* The sink that decides whether exec fails although its command succeeded. */
#pragma once

#include "proxy/observe/events.h"

void outcome_on_event(const struct record *record);

/* Whether an owed VACUUM failed, or, with --strict, anything happened that it forbids. */
bool outcome_is_failure(void);
