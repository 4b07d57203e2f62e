#include "proxy/observe/log.h"

#include "proxy/config/settings.h"
#include "proxy/observe/writer.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define DIM "\033[2m"
#define BOLD "\033[1m"
#define PLAIN "\033[0m"

static const struct {
    const char *name;
    const char *colour;
} LEVELS[] = {
    [LEVEL_INFO] = {"info", "\033[32m"},
    [LEVEL_WARN] = {"warn", "\033[33m"},
    [LEVEL_ERROR] = {"error", "\033[31m"},
};

/*
 * A burst of losses ends with its audit, or after a pause. Each event has this many lines in it, so
 * that a thousand views hide no index. The rest are only counted.
 */
#define BURST_LINES 20
#define BURST_PAUSE_MS 5000

static struct burst {
    unsigned logged[EVENT_COUNT];
    json_int_t omitted;
    uint64_t ends_ms; /* 0 between bursts */
} burst;

static const char *colour(const char *code)
{
    static int wanted = -1;

    if (wanted < 0) {
        const char *no_color = getenv("NO_COLOR");

        wanted = isatty(STDERR_FILENO) && !(no_color && *no_color);
    }
    return wanted ? code : "";
}

void log_add_time(struct buffer *line)
{
    struct timespec now;
    struct tm parts;
    char seconds[32];

    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &parts));
    buffer_printf(line, "%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static int add_dumped(const char *data, size_t length, void *line)
{
    buffer_add(line, data, length);
    return 0;
}

static bool is_printable(const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        /* UTF-8 has a second range of control characters. */
        if (iscntrl(*at) || (at[0] == 0xc2 && at[1] < 0xa0))
            return false;
    }
    return true;
}

/* SQL is full of double quotes and, once redacted, has no single ones. */
static void add_scalar(struct buffer *line, const json_t *value)
{
    const char *text = json_string_value(value);

    if (!text || !*text || !is_printable(text))
        json_dump_callback(value, add_dumped, line, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    else if (!strpbrk(text, " \"'=,[]{}"))
        buffer_add_text(line, text);
    else if (!strchr(text, '\''))
        buffer_printf(line, "'%s'", text);
    else
        json_dump_callback(value, add_dumped, line, JSON_ENCODE_ANY);
}

/* An object in an array, such as a blocker: {pid=7 role=bi}. */
static void add_element(struct buffer *line, json_t *element)
{
    const char *separator = "";
    const char *key;
    json_t *value;

    if (!json_is_object(element)) {
        add_scalar(line, element);
        return;
    }
    buffer_add_text(line, "{");
    json_object_foreach (element, key, value) {
        if (json_is_null(value))
            continue;
        buffer_printf(line, "%s%s=", separator, is_printable(key) ? key : "?");
        add_scalar(line, value);
        separator = " ";
    }
    buffer_add_text(line, "}");
}

static void add_value(struct buffer *line, json_t *value)
{
    if (!json_is_array(value)) {
        add_element(line, value);
        return;
    }
    buffer_add_text(line, "[");
    for (size_t i = 0; i < json_array_size(value); i++) {
        buffer_add_text(line, i ? ", " : "");
        add_element(line, json_array_get(value, i));
    }
    buffer_add_text(line, "]");
}

static void add_fields(struct buffer *line, json_t *fields, const char *dim, const char *plain)
{
    const char *key;
    json_t *value;

    json_object_foreach (fields, key, value) {
        buffer_printf(line, " %s%s=%s", dim, key, plain);
        add_value(line, value);
    }
}

void log_add_fields(struct buffer *line, json_t *fields)
{
    add_fields(line, fields, "", "");
}

static void format_text(struct buffer *line, enum level level, const char *event, json_t *fields)
{
    buffer_add_text(line, colour(DIM));
    log_add_time(line);
    buffer_printf(line, "%s %s%-5s%s %s%s%s", colour(PLAIN), colour(LEVELS[level].colour),
                  LEVELS[level].name, colour(PLAIN), colour(BOLD), event, colour(PLAIN));
    add_fields(line, fields, colour(DIM), colour(PLAIN));
}

static void format_json(struct buffer *line, enum level level, const char *event, json_t *fields)
{
    struct buffer time = {};

    log_add_time(&time);
    json_t *object =
        json_pack("{s:s,s:s,s:s}", "time", time.data, "level", LEVELS[level].name, "event", event);
    json_object_update_missing(object, fields);
    json_dump_callback(object, add_dumped, line, JSON_COMPACT);
    json_decref(object);
    buffer_free(&time);
}

void log_add_line(struct buffer *line, enum level level, enum event event, json_t *fields)
{
    (settings.log_format == LOG_FORMAT_JSON ? format_json : format_text)(
        line, level, EVENT_TYPES[event].name, fields);
    buffer_add_text(line, "\n");
}

static bool is_wanted(enum level level, enum event event)
{
    static const enum level least[] = {[LOG_LEVEL_INFO] = LEVEL_INFO,
                                       [LOG_LEVEL_NOTICE] = LEVEL_WARN,
                                       [LOG_LEVEL_WARN] = LEVEL_WARN,
                                       [LOG_LEVEL_ERROR] = LEVEL_ERROR};

    /* Someone has asked for a status line, whatever the level. */
    return level >= least[settings.log_level] || event == EVENT_STATUS ||
           (settings.log_level == LOG_LEVEL_NOTICE &&
            (EVENT_TYPES[event].flags & EVENT_IS_NOTABLE));
}

/* Returns false if the line was lost. */
static bool write_line(enum level level, enum event event, json_t *fields)
{
    struct buffer line = {};

    if (!is_wanted(level, event))
        return true;
    log_add_line(&line, level, event, fields);
    bool written = writer_write(buffer_slice(&line));
    buffer_free(&line);
    return written;
}

/* Tells how many lines the log itself has left out, and why. */
static bool write_omission(enum event event, json_int_t lines)
{
    json_t *fields = json_pack("{s:I}", "lines", lines);
    bool written = write_line(EVENT_TYPES[event].level, event, fields);

    json_decref(fields);
    return written;
}

/* Returns true if the record is a loss that the log has no more room for. */
static bool overflows_burst(const struct record *record)
{
    enum event event = record->event;

    if (burst.ends_ms && (event == EVENT_AUDIT_FINISHED || event == EVENT_STOPPED ||
                          record->at_ms > burst.ends_ms)) {
        if (burst.omitted)
            write_omission(EVENT_LOSSES_NOT_LOGGED, burst.omitted);
        burst = (struct burst){};
    }
    /* A view that is not kept is a loss only once the audit says so, but there are as many. */
    if (!(EVENT_TYPES[event].flags & EVENT_IS_LOSS) && event != EVENT_VIEW_NOT_KEPT)
        return false;
    burst.ends_ms = record->at_ms + BURST_PAUSE_MS;
    bool overflows = ++burst.logged[event] > BURST_LINES;

    burst.omitted += overflows;
    return overflows;
}

void log_on_event(const struct record *record)
{
    static json_int_t dropped;

    if (overflows_burst(record) || record->level == LEVEL_NONE)
        return;
    if (dropped && write_omission(EVENT_LOG_DROPPED, dropped))
        dropped = 0;
    if (!write_line(record->level, record->event, record->fields)) {
        dropped++;
        metrics[METRIC_LOG_DROPPED]++;
    }
}

void log_sanitize_text(char *text, bool keep_utf8)
{
    json_t *valid = keep_utf8 ? json_string(text) : NULL;

    for (; !valid && *text; text++) {
        if (!isascii(*text))
            *text = '?';
    }
    json_decref(valid);
}

json_t *log_text(const char *text)
{
    json_t *value = text ? json_string(text) : NULL;

    if (text && !value) {
        char *mended = xstrdup(text);

        log_sanitize_text(mended, false);
        value = json_string(mended);
        free(mended);
    }
    return value;
}

json_t *log_sql(const char *redacted)
{
    return settings.log_sql == LOG_SQL_NONE ? NULL : log_text(redacted);
}
