#include "proxy/observe/summary.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

struct tally {
    unsigned vacuums;
    unsigned vacuums_failed;
    uint64_t waited_ms;
    uint64_t ran_ms;
    unsigned freed;
    unsigned missing;
};

struct row {
    char *node;
    struct tally tally;
    UT_hash_handle hh;
};

static struct row *rows;

static void add_tally(const char *node, struct tally tally)
{
    struct row *row;

    node = node ? node : "(no model)";
    HASH_FIND_STR(rows, node, row);
    if (!row) {
        row = xalloc(sizeof(*row));
        row->node = xstrdup(node);
        HASH_ADD_STR(rows, node, row);
    }
    row->tally.vacuums += tally.vacuums;
    row->tally.vacuums_failed += tally.vacuums_failed;
    row->tally.waited_ms += tally.waited_ms;
    row->tally.ran_ms += tally.ran_ms;
    row->tally.freed += tally.freed;
    row->tally.missing += tally.missing;
}

void summary_on_event(const struct record *record)
{
    const json_t *fields = record->fields;
    const char *node = field_text(fields, "node");

    if (record->event == EVENT_VACUUM_FINISHED || record->event == EVENT_VACUUM_CANCELLED)
        add_tally(node, (struct tally){.vacuums = 1,
                                       .waited_ms = field_number(fields, "waited_ms"),
                                       .ran_ms = field_number(fields, "ran_ms")});
    else if (record->event == EVENT_VACUUM_FAILED)
        add_tally(node, (struct tally){.vacuums_failed = 1});
    else if (record->event == EVENT_REWRITE)
        add_tally(node, (struct tally){.freed = (unsigned)field_number(fields, "freed")});
    else if (record->event == EVENT_INDEX_MISSING)
        add_tally(node, (struct tally){.missing = 1});
}

static int by_node(const struct row *a, const struct row *b)
{
    return strcmp(a->node, b->node);
}

static void render_row(struct buffer *text, struct row *row, int width)
{
    const struct tally *tally = &row->tally;

    for (char *at = row->node; *at; at++)
        *at = iscntrl((unsigned char)*at) ? '?' : *at;
    buffer_printf(text, "%-*s", width, row->node);
    if (tally->vacuums)
        buffer_printf(text, "  %10.1fs  %9.1fs", (double)tally->waited_ms / 1e3,
                      (double)tally->ran_ms / 1e3);
    else
        buffer_printf(text, "  %11s  %10s", "-", "-");
    buffer_printf(text, "  %13u  %15u%s\n", tally->freed, tally->missing,
                  tally->vacuums_failed ? "  VACUUM failed" : "");
}

void summary_take(struct buffer *text)
{
    int width = (int)strlen("model");

    HASH_SORT(rows, by_node);
    struct row *row = rows;
    HASH_CLEAR(hh, rows);

    for (const struct row *each = row; each; each = each->hh.next)
        width = MAX(width, (int)strlen(each->node));
    if (row)
        buffer_printf(text, "\n%-*s  VACUUM wait  VACUUM run  indexes freed  indexes missing\n",
                      width, "model");
    else
        buffer_add_text(text, "ddlgate: no VACUUM ran, and no index was freed or lost\n");
    while (row) {
        struct row *next = row->hh.next;

        render_row(text, row, width);
        free(row->node);
        free(row);
        row = next;
    }
}
