/* The sink that turns events into metrics. */
#pragma once

#include "proxy/observe/events.h"

void counters_on_event(const struct record *record);
