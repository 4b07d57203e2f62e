#include "proxy/relay/inspect.h"

#include <stdlib.h>
#include <utlist.h>

struct inspection {
    struct conn *conn;
    struct slice sql;
    struct dialect dialect;
    struct script_options options;
    struct script *script;
    bool in_pool;
    bool unwanted;
    struct inspection *prev, *next;
};

/* One at a time, which bounds their memory and leaves the pool free for logins. */
static struct inspection *in_line;
static uv_work_t work;

static void parse(struct inspection *inspection)
{
    inspection->script = script_parse(inspection->sql, &inspection->dialect, inspection->options);
}

static void parse_in_pool(uv_work_t *request)
{
    struct inspection *inspection = request->data;

    parse(inspection);
}

static void on_parsed(uv_work_t *request, int status);

static void start_first(void)
{
    work.data = in_line;
    uv_queue_work(uv_default_loop(), &work, parse_in_pool, on_parsed);
}

static void on_parsed(uv_work_t *request, int status)
{
    struct inspection *inspection = request->data;
    struct conn *conn = inspection->conn;

    (void)status;
    DL_DELETE(in_line, inspection);
    if (in_line)
        start_first();
    inspection->in_pool = false;
    if (inspection->unwanted)
        inspect_end(&inspection);
    conn_advance(conn);
    conn_unref(conn);
}

static void send_to_pool(struct inspection *inspection)
{
    inspection->in_pool = true;
    conn_ref(inspection->conn);
    DL_APPEND(in_line, inspection);
    if (in_line == inspection)
        start_first();
}

static bool reads_alike(const struct dialect *a, const struct dialect *b)
{
    return a->redshift == b->redshift && a->encoding_id == b->encoding_id &&
           a->backslash_escapes == b->backslash_escapes;
}

struct script *inspect(struct inspection **inspection, struct conn *conn, const struct frame *frame,
                       struct slice sql, const struct dialect *dialect,
                       struct script_options options)
{
    /* At this size the pump stops reading, so the text stays put while the pool works on it. */
    bool large = sql.length >= PUMP_BACKLOG_LIMIT;

    if (*inspection && reads_alike(&(*inspection)->dialect, dialect) &&
        !(options.wanted & ~(*inspection)->options.wanted))
        return (*inspection)->script;
    inspect_end(inspection);
    if (large && !frame->kept)
        return NULL;

    *inspection = must(malloc(sizeof(**inspection)));
    **inspection =
        (struct inspection){.conn = conn, .sql = sql, .dialect = *dialect, .options = options};
    if (large) {
        send_to_pool(*inspection);
        return NULL;
    }
    parse(*inspection);
    return (*inspection)->script;
}

bool inspect_is_busy(const struct inspection *inspection)
{
    return inspection && inspection->in_pool;
}

void inspect_end(struct inspection **inspection)
{
    if (inspect_is_busy(*inspection)) {
        (*inspection)->unwanted = true;
    } else if (*inspection) {
        script_unref((*inspection)->script);
        free(*inspection);
    }
    *inspection = NULL;
}
