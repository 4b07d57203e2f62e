#include "proxy/report/report.h"

#include "proxy/config/options.h"
#include "proxy/config/settings.h"
#include "proxy/observe/log.h"
#include "proxy/observe/outcome.h"
#include "proxy/report/page.h"
#include "proxy/report/summary.h"

#include <errno.h>
#include <stdlib.h>

static struct run *run;
static struct buffer started_at;

static void on_event(const struct record *record)
{
    run_record(run, record);
}

/* Returns 0, or an errno. */
static int write_file(const struct report_file *report, const json_t *document)
{
    struct buffer text = {};
    FILE *file = fopen(report->path, "we");

    if (!file)
        return errno;
    if (report->is_html) {
        page_render(&text, document);
    } else {
        char *json = must(json_dumps(document, JSON_INDENT(1)));

        buffer_printf(&text, "%s\n", json);
        free(json);
    }
    int error = fputs(text.data, file) < 0 ? errno : 0;
    buffer_free(&text);
    return fclose(file) == 0 ? error : errno;
}

/*
 * Writing a report that says "unfinished" tries each path. And if ddlgate is killed, an earlier
 * run's report is not left to be taken for this one's.
 */
void report_start(void)
{
    run = run_new(event_clock_ms());
    log_add_time(&started_at);
    json_t *document = run_json_of(run, started_at.data, &(struct ending){});

    for (size_t i = 0; i < settings.reports.count; i++) {
        int error = write_file(&settings.reports.files[i], document);

        if (error)
            options_die("--report \"%s\": %s", settings.reports.files[i].path, strerror(error));
    }
    json_decref(document);
    events_subscribe(outcome_on_event);
    events_subscribe(on_event);
}

/* The log's thread has ended, so exec's last lines go straight to stderr. Takes over fields. */
static void print_event(enum event event, json_t *fields)
{
    struct buffer line = {};

    log_add_line(&line, EVENT_TYPES[event].level, event, fields);
    fputs(line.data, stderr);
    buffer_free(&line);
    json_decref(fields);
}

static void print_summary(const json_t *document)
{
    struct buffer text = {};

    if (settings.log_format == LOG_FORMAT_JSON) {
        print_event(EVENT_SUMMARY, summary_as_fields(document));
        return;
    }
    summary_as_text(&text, document);
    fputs(text.data, stderr);
    buffer_free(&text);
}

/* Returns false if any could not be written. */
static bool write_files(const json_t *document)
{
    bool written = true;

    for (size_t i = 0; i < settings.reports.count; i++) {
        const struct report_file *report = &settings.reports.files[i];
        int error = write_file(report, document);

        if (error)
            print_event(EVENT_REPORT_FAILED, json_pack("{s:o,s:s}", "path", log_text(report->path),
                                                       "reason", strerror(error)));
        written &= !error;
    }
    return written;
}

int report_finish(int command_status)
{
    const struct ending ending = {
        .finished = true,
        .command_status = command_status,
        .exit_status = command_status ? command_status : outcome_failed_by() != NULL,
        .failed_by = outcome_failed_by(),
    };

    run_close(run, event_clock_ms());
    json_t *document = run_json_of(run, started_at.data, &ending);
    /* The files come first, since stderr may be a pipe that nobody reads. */
    bool written = write_files(document);

    print_summary(document);
    json_decref(document);
    run_free(run);
    buffer_free(&started_at);
    return ending.exit_status ? ending.exit_status : !written;
}
