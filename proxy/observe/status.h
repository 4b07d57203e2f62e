/* The sink that knows which swaps and models are waiting now, and for whom. */
#pragma once

#include "proxy/observe/events.h"

void status_on_event(const struct record *record);

/* A new object with this sink's part of /status. */
json_t *status_describe(void);

void status_update_gauges(void);
