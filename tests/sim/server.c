#include "tests/sim/server.h"

#include "parser/cursor.h"
#include "parser/split.h"
#include "proxy/wire/message.h"
#include "rules/engine/plan.h"

#include <ctype.h>
#include <stdlib.h>

static const struct dialect DIALECT;

/* Frees the body. */
static void send_body(struct peer *peer, char type, struct buffer *body)
{
    peer_send_message(peer, type, buffer_slice(body));
    buffer_free(body);
}

static void send_fields(struct peer *peer, char type, const char *sqlstate, const char *message)
{
    struct buffer body = {};

    write_field(&body, FIELD_SEVERITY, type == MSG_ERROR ? "ERROR" : "INFO");
    write_field(&body, FIELD_SQLSTATE, sqlstate);
    write_field(&body, FIELD_MESSAGE, message ? message : "trouble");
    write_string(&body, "");
    send_body(peer, type, &body);
}

static void send_report(struct peer *peer, const char *report)
{
    struct buffer hex = {};

    for (; *report; report++)
        buffer_printf(&hex, "%02x", (unsigned char)*report);
    send_fields(peer, MSG_NOTICE, SQLSTATE_REPORT, hex.data);
    buffer_free(&hex);
}

/* Returns the SQLSTATE with which the statement fails, or NULL. */
static const char *meet_trouble(struct server *server, struct peer *peer, struct cursor cursor)
{
    struct trouble *trouble = &server->trouble;
    struct slice text =
        source_slice(cursor.source, (struct span){cursor.next.span.start, cursor.end});

    if (server->failed && !cursor_sees(&cursor, "commit") && !cursor_sees(&cursor, "rollback"))
        return "25P02";
    if (server->in_block && cursor_sees(&cursor, "vacuum"))
        return "25001";
    if (cursor_sees(&cursor, "select 1 / 0"))
        return "22012";
    if (!trouble->on || !trouble->times ||
        !memmem(text.data, text.length, trouble->on, strlen(trouble->on)))
        return NULL;
    trouble->times--;
    if (trouble->report)
        send_report(peer, trouble->report);
    if (trouble->notice)
        send_fields(peer, MSG_NOTICE, trouble->notice, NULL);
    return trouble->sqlstate;
}

static void follow_transaction(struct server *server, struct cursor cursor)
{
    bool ends = cursor_take(&cursor, "commit") || cursor_take(&cursor, "rollback");

    server->failed &= !ends;
    if (ends)
        server->in_block &= cursor_sees(&cursor, "to") || cursor_sees(&cursor, "and chain");
    else
        server->in_block |= cursor_sees(&cursor, "begin");
}

/* Returns false if the statement failed. */
static bool run_statement(struct server *server, struct peer *peer, struct cursor cursor)
{
    const char *sqlstate = meet_trouble(server, peer, cursor);
    struct slice word = source_slice(cursor.source, cursor.next.span);
    char *tag =
        server->failed && !sqlstate ? xstrdup("ROLLBACK") : xstrndup(word.data, word.length);

    for (char *at = tag; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    buffer_printf(&server->history, "%s%s%s", server->history.length ? " " : "", tag,
                  sqlstate ? "!" : "");
    if (sqlstate) {
        server->failed = server->in_block;
        send_fields(peer, MSG_ERROR, sqlstate, server->trouble.message);
    } else {
        follow_transaction(server, cursor);
        peer_send_message(peer, MSG_COMMAND_COMPLETE, (struct slice){tag, strlen(tag) + 1});
    }
    free(tag);
    return !sqlstate;
}

static bool run_text(struct server *server, struct peer *peer, const char *sql)
{
    const struct source source = {sql, strlen(sql), &DIALECT};
    struct splitter splitter = {.source = &source};
    size_t count = 0;

    for (struct span span; splitter_next(&splitter, &span);)
        count++;
    if (splitter.broken) {
        server->failed = server->in_block;
        send_fields(peer, MSG_ERROR, "42601", "syntax error");
        return false;
    }
    if (!count)
        peer_send_message(peer, MSG_EMPTY_QUERY, BYTES(""));
    splitter_rewind(&splitter);
    for (struct span span; splitter_next(&splitter, &span);) {
        if (!run_statement(server, peer, cursor_over(&source, span)))
            return false;
    }
    return true;
}

static void remember(json_t **texts, const char *name, const char *sql)
{
    if (!*texts)
        *texts = json_object();
    json_object_set_new_nocheck(*texts, name, json_string_nocheck(sql));
}

static const char *recall(const json_t *texts, const char *name)
{
    const char *sql = json_string_value(json_object_get(texts, name));

    return sql ? sql : "";
}

static void send_ready(struct server *server, struct peer *peer)
{
    const char *status = server->in_block ? "T" : "I";

    server->skipping = false;
    peer_send_message(peer, MSG_READY, slice_of(server->failed ? "E" : status));
}

static bool stalls(const struct server *server, const char *sql)
{
    const struct source source = {sql, strlen(sql), &DIALECT};
    const struct cursor cursor = cursor_over(&source, (struct span){0, source.length});

    return server->stalls_on && cursor_sees(&cursor, server->stalls_on);
}

/* Returns false if the server stalls on the request. */
static bool answer(struct server *server, struct peer *peer, char type, struct reader reader)
{
    const char *first = read_string(&reader);
    const char *second = read_string(&reader);
    const char *sql = type == MSG_EXECUTE ? recall(server->portals, first) : first;

    if (server->skipping && type != MSG_SYNC)
        return true;
    if ((type == MSG_QUERY || type == MSG_EXECUTE) && stalls(server, sql))
        return false;
    if (type == MSG_QUERY || type == MSG_EXECUTE)
        server->skipping = !run_text(server, peer, sql);
    if (type == MSG_QUERY || type == MSG_SYNC) {
        send_ready(server, peer);
    } else if (type == MSG_PARSE) {
        remember(&server->statements, first, second);
        peer_send_message(peer, MSG_PARSE_COMPLETE, BYTES(""));
    } else if (type == MSG_BIND) {
        remember(&server->portals, first, recall(server->statements, second));
        peer_send_message(peer, MSG_BIND_COMPLETE, BYTES(""));
    } else if (type == MSG_CLOSE || type == MSG_DESCRIBE) {
        peer_send_message(peer, type == MSG_CLOSE ? MSG_CLOSE_COMPLETE : MSG_NO_DATA, BYTES(""));
    }
    return true;
}

bool server_serve(struct server *server, struct peer *peer)
{
    size_t start = peer->handled;
    struct slice body;

    for (char type; (type = peer_take_message(peer, &body));) {
        if (!answer(server, peer, type, (struct reader){.rest = body})) {
            peer->handled -= HEADER_SIZE + body.length;
            break;
        }
    }
    return peer->handled != start;
}

void server_free(struct server *server)
{
    buffer_free(&server->history);
    json_decref(server->statements);
    json_decref(server->portals);
    *server = (struct server){};
}

void client_send_query(struct peer *client, const char *sql)
{
    peer_send_message(client, MSG_QUERY, (struct slice){sql, strlen(sql) + 1});
}

void client_send_parse(struct peer *client, const char *name, const char *sql)
{
    struct buffer body = {};

    write_string(&body, name);
    write_string(&body, sql);
    buffer_add(&body, "\0", 2); /* no parameter types */
    send_body(client, MSG_PARSE, &body);
}

void client_send_run(struct peer *client, const char *name)
{
    struct buffer body = {};

    write_string(&body, "");
    write_string(&body, name);
    buffer_add(&body, "\0\0\0\0\0", 6); /* no formats and no parameters */
    send_body(client, MSG_BIND, &body);
    peer_send_message(client, MSG_EXECUTE, BYTES("\0\0\0\0\0"));
    peer_send_message(client, MSG_SYNC, BYTES(""));
}

void client_send_extended(struct peer *client, const char *sql)
{
    client_send_parse(client, "", sql);
    client_send_run(client, "");
}
