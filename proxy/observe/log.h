/* The sink that writes one line an event, as text or JSON, and values that are safe to log. */
#pragma once

#include "proxy/observe/events.h"

void log_on_event(const struct record *record);

/* A value for json_pack's "o*" from bytes of any origin. NULL gives NULL. */
json_t *log_text(const char *text);

/* The same for SQL that is already redacted; NULL under --log-sql none. */
json_t *log_sql(const char *redacted);

/* Puts ? for each byte beyond ASCII, unless keep_utf8 is set and the whole is valid UTF-8. */
void log_sanitize_text(char *text, bool keep_utf8);
