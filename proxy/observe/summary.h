/* The table, a row for each model, that exec prints at the end. */
#pragma once

#include "proxy/observe/events.h"

void summary_on_event(const struct record *record);

/* Renders the table, and forgets it. */
void summary_take(struct buffer *text);
