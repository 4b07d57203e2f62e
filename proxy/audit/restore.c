#include "proxy/audit/restore.h"

#include "proxy/audit/script_file.h"
#include "proxy/observe/log.h"

#include <ctype.h>
#include <stdlib.h>

/* The settings are those under which rules/sql/parts/pin_output.sql printed the definitions. */
static const char PREAMBLE[] =
    "-- Run this with psql -f, as a superuser or a member of each role that it names.\n"
    "-- Each object has a transaction of its own, so one that fails costs no other.\n"
    "\\set ON_ERROR_ROLLBACK off\n"
    "\\set settings 'SET client_encoding = utf8; SET standard_conforming_strings = on;"
    " SET search_path = pg_catalog, pg_temp; SET datestyle = iso, mdy; SET intervalstyle = "
    "postgres;"
    " SET timezone = utc; SET array_nulls = on; SET transform_null_equals = off;"
    " SET check_function_bodies = off;'\n"
    ":settings\n";

struct entry {
    const struct doubt *doubt;
    bool visited;
    UT_hash_handle hh;
};

struct writer {
    struct buffer text;
    struct buffer refreshes; /* which go last, when all that a query may call is back */
    struct entry *by_name;   /* the views, materialized views and functions */
    json_int_t restored;
    json_int_t omitted;
};

static void add_comment(struct buffer *text, const char *words, const char *name)
{
    buffer_printf(text, "-- %s ", words);
    for (; name && *name; name++)
        buffer_add(text, iscntrl((unsigned char)*name) ? "?" : name, 1);
    buffer_add_text(text, "\n");
}

static void add_dollar_quoted(struct buffer *text, const char *body)
{
    char tag[32] = "$body";

    for (unsigned n = 0; strstr(body, tag); n++)
        snprintf(tag, sizeof(tag), "$body%x_", (unsigned)strlen(body) + n);
    buffer_printf(text, "%s$\n%s\n%s$;\n", tag, body, tag);
}

/*
 * A function that the definition calls could say RESET ROLE, which the server refuses only within a
 * SECURITY DEFINER function. It must also leave nothing behind that would run later.
 */
static void add_confined(struct buffer *text, const char *definition)
{
    char *body = xformat("%s\nSET CONSTRAINTS ALL IMMEDIATE;", definition);

    buffer_add_text(
        text, "CREATE FUNCTION pg_temp.restore() RETURNS void SECURITY DEFINER LANGUAGE sql AS ");
    add_dollar_quoted(text, body);
    buffer_add_text(text, "SELECT pg_temp.restore();\n:settings\nCLOSE ALL;\nDISCARD TEMP;\n");
    free(body);
}

/* A part belongs to whoever owns its relation now. */
static const char *role_of(const struct doubt *doubt)
{
    const char *grantor = field_text(doubt->item, "grantor");
    const char *role = field_text(doubt->item, "role");

    if (grantor)
        return grantor;
    return role && doubt->owner ? doubt->owner : role;
}

static void add_transaction(struct buffer *text, const struct doubt *doubt, const char *definition)
{
    const char *before = field_text(doubt->item, "before");
    const char *privileges = field_text(doubt->item, "privileges");
    const char *after = field_text(doubt->item, "after");

    buffer_add_text(text, "BEGIN;\n");
    if (before)
        buffer_printf(text, "%s\n", before);
    if (role_of(doubt))
        buffer_printf(text, "SET LOCAL ROLE %s;\n", role_of(doubt));
    if (json_is_true(json_object_get(doubt->item, "runs_code")))
        add_confined(text, definition);
    else
        buffer_printf(text, "%s\n", definition);
    if (privileges) {
        buffer_add_text(text, "DO ");
        add_dollar_quoted(text, privileges);
    }
    if (after)
        buffer_printf(text, "SET LOCAL ROLE NONE;\n%s\n", after);
    buffer_add_text(text, "COMMIT;\n");
}

static void add_object(struct writer *writer, const struct doubt *doubt)
{
    const char *definition = field_text(doubt->item, "definition");
    const char *populate = field_text(doubt->item, "populate");

    buffer_add_text(&writer->text, "\n");
    add_comment(&writer->text, field_text(doubt->item, "kind"), field_text(doubt->item, "name"));
    if (!definition) {
        buffer_add_text(&writer->text, "-- Its definition was not recorded.\n");
        writer->omitted++;
        return;
    }
    add_transaction(&writer->text, doubt, definition);
    if (populate)
        buffer_printf(&writer->refreshes, "\nBEGIN;\nSET LOCAL ROLE %s;\n%s\nCOMMIT;\n",
                      role_of(doubt), populate);
    writer->restored++;
}

static struct entry *find(const struct writer *writer, const char *name)
{
    struct entry *entry = NULL;

    if (name)
        HASH_FIND_STR(writer->by_name, name, entry);
    return entry;
}

static struct entry *unvisited_need(const struct writer *writer, const struct entry *entry)
{
    size_t index;
    json_t *name;

    json_array_foreach (json_object_get(entry->doubt->item, "needs"), index, name) {
        struct entry *need = find(writer, json_string_value(name));

        if (need && !need->visited)
            return need;
    }
    return NULL;
}

/* Adds the entry after all that it needs. stack has room for every entry. */
static void add_in_order(struct writer *writer, struct entry *entry, struct entry **stack)
{
    size_t depth = 0;

    for (struct entry *next = entry; next || depth;) {
        if (next) {
            next->visited = true;
            stack[depth++] = next;
        } else {
            add_object(writer, stack[--depth]->doubt);
        }
        next = depth ? unvisited_need(writer, stack[depth - 1]) : NULL;
    }
}

/* A lost view comes back with its parts, and with its grants among its own statements. */
static bool is_wanted(const struct writer *writer, const struct doubt *doubt)
{
    return doubt->finding == FINDING_MISSING ||
           (find(writer, field_text(doubt->item, "table")) && !doubt_is(doubt, "grant"));
}

/*
 * A view's GROUP BY may rest on a primary key, and a foreign key or a replica identity on an index.
 */
static bool goes_first(const struct doubt *doubt)
{
    return doubt->finding == FINDING_MISSING &&
           (doubt_is(doubt, "sequence") || doubt_is(doubt, "index") ||
            doubt_is(doubt, "constraint"));
}

static void add_objects(struct writer *writer, const struct doubt *const *doubts, size_t count)
{
    struct entry *entries = xalloc(count * sizeof(*entries));
    struct entry **stack = xalloc(count * sizeof(struct entry *));

    for (size_t i = 0; i < count; i++) {
        const char *name = field_text(doubts[i]->item, "name");

        entries[i].doubt = doubts[i];
        if (!field_text(doubts[i]->item, "table") || doubt_is(doubts[i], "sequence"))
            HASH_ADD_KEYPTR(hh, writer->by_name, name, strlen(name), &entries[i]);
    }
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            if (!entries[i].visited && is_wanted(writer, doubts[i]) &&
                (pass || goes_first(doubts[i])))
                add_in_order(writer, &entries[i], stack);
        }
    }
    HASH_CLEAR(hh, writer->by_name);
    free(stack);
    free(entries);
}

void restore_write_script(const struct doubt *const *doubts, size_t count)
{
    const char *user = field_text(doubts[0]->origin, "user");
    const char *database = field_text(doubts[0]->origin, "database");
    json_t *fields = json_pack("{s:s*,s:s*}", "user", user, "database", database);
    struct writer writer = {};
    char *problem = NULL;

    add_comment(&writer.text, "What a run of dbt lost in the database", database);
    buffer_add_text(&writer.text, PREAMBLE);
    add_objects(&writer, doubts, count);
    buffer_add_text(&writer.text, buffer_slice(&writer.refreshes).data);

    char *path = script_file_save(buffer_slice(&writer.text), &problem);
    json_object_update_new(fields,
                           json_pack("{s:o*,s:o*,s:I,s:o*}", "path", log_text(path), "reason",
                                     log_text(problem), "objects", writer.restored, "omitted",
                                     writer.omitted ? json_integer(writer.omitted) : NULL));
    event_emit(path ? EVENT_RESTORE_SCRIPT : EVENT_RESTORE_SCRIPT_FAILED, fields);
    free(path);
    free(problem);
    buffer_free(&writer.text);
    buffer_free(&writer.refreshes);
}
