/* The sink that decides whether exec fails although its command succeeded. */
#pragma once

#include "proxy/observe/events.h"

void outcome_on_event(const struct record *record);

/* The name of the first event that fails the run, or NULL. */
const char *outcome_failed_by(void);
