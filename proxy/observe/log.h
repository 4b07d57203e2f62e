/* The sink that writes one line an event, as text or JSON, and values that are safe to log. */
#pragma once

#include "proxy/observe/events.h"

void log_on_event(const struct record *record);

/* A whole line, in the format that --log-format chose. */
void log_add_line(struct buffer *line, enum level level, enum event event, json_t *fields);

/* Parts of a line: the time now, and " key=value" for each field, without colour. */
void log_add_time(struct buffer *line);
void log_add_fields(struct buffer *line, json_t *fields);

/* A value for json_pack's "o*" from bytes of any origin. NULL gives NULL. */
json_t *log_text(const char *text);

/* The same for SQL that is already redacted; NULL under --log-sql none. */
json_t *log_sql(const char *redacted);

/* Puts ? for each byte beyond ASCII, unless keep_utf8 is set and the whole is valid UTF-8. */
void log_sanitize_text(char *text, bool keep_utf8);
