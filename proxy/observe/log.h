/* One line an event, as text or JSON. docs/log.md lists the events. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

enum level {
    LEVEL_INFO,
    LEVEL_WARN,
    LEVEL_ERROR,
};

/* Takes over fields, an object or NULL. */
void log_event(enum level level, const char *event, json_t *fields);

/* A value for json_pack's "o*" from bytes of any origin. NULL gives NULL. */
json_t *log_text(const char *text);

/* The same for SQL that is already redacted; NULL under --log-sql none. */
json_t *log_sql(const char *redacted);

/* Puts ? for each byte beyond ASCII, unless keep_utf8 is set and the whole is valid UTF-8. */
void log_sanitize_text(char *text, bool keep_utf8);
