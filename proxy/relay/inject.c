#include "proxy/relay/inject.h"

#define PRIVATE_NAME "ddlgate private"

#define BYTES(literal) ((struct slice){literal, sizeof(literal) - 1})

void inject_message(struct relay *relay, struct buffer *out, char type, struct slice body,
                    enum owner owner)
{
    write_message(out, type, body);
    pending_push(&relay->pending, (struct request){.type = type, .owner = owner});
}

void inject_into_portal(struct relay *relay, struct buffer *out, const char *sql,
                        struct slice binding, struct slice execute, enum owner owner)
{
    struct buffer parse = {};
    struct buffer bind = {};

    write_string(&parse, PRIVATE_NAME);
    write_string(&parse, sql);
    buffer_add(&parse, "\0", 2); /* no parameter types */
    write_string(&bind, read_string(&(struct reader){.rest = execute}));
    write_string(&bind, PRIVATE_NAME);
    if (!binding.length)
        binding = BYTES("\0\0\0\0\0\0"); /* no parameter formats, parameters or result formats */
    buffer_add(&bind, binding.data, binding.length);

    /* If the last one failed, the server skipped its Close. */
    inject_message(relay, out, MSG_CLOSE, BYTES("P" PRIVATE_NAME "\0"), owner);
    inject_message(relay, out, MSG_CLOSE, BYTES("S" PRIVATE_NAME "\0"), owner);
    inject_message(relay, out, MSG_PARSE, buffer_slice(&parse), owner);
    inject_message(relay, out, MSG_BIND, buffer_slice(&bind), owner);
    inject_message(relay, out, MSG_EXECUTE, execute, owner);
    inject_message(relay, out, MSG_CLOSE, BYTES("P" PRIVATE_NAME "\0"), owner);
    inject_message(relay, out, MSG_CLOSE, BYTES("S" PRIVATE_NAME "\0"), owner);
    buffer_free(&parse);
    buffer_free(&bind);
}

void inject_statement(struct relay *relay, struct buffer *out, const char *sql, enum owner owner)
{
    inject_into_portal(relay, out, sql, BYTES(""), BYTES(PRIVATE_NAME "\0\0\0\0\0"), owner);
}

void inject_batch(struct relay *relay, struct buffer *out, const char *sql, enum owner owner)
{
    if (sql)
        inject_statement(relay, out, sql, owner);
    inject_message(relay, out, MSG_SYNC, BYTES(""), owner);
}

void inject_send(struct relay *relay, struct buffer *out)
{
    if (relay->pending.unflushed)
        inject_message(relay, out, MSG_FLUSH, BYTES(""), OWNER_NOBODY);
    pump_emit(&relay->conn->requests, out);
}

void inject_bare(struct relay *relay, char type, enum owner owner)
{
    struct buffer out = {};

    inject_message(relay, &out, type, BYTES(""), owner);
    pump_emit(&relay->conn->requests, &out);
}

bool inject_drain(struct relay *relay)
{
    if (relay->pending.count && relay->pending.unflushed)
        inject_bare(relay, MSG_FLUSH, OWNER_NOBODY);
    return relay_is_quiet(relay);
}

void inject_error(struct relay *relay, const char *severity, const char *sqlstate,
                  const char *cause)
{
    struct buffer out = {};

    write_error(&out, severity, sqlstate, cause,
                strcmp(relay->parameters.dialect.encoding, "UTF8") == 0);
    pump_emit(&relay->conn->replies, &out);
}

void inject_tag(struct relay *relay, const char *tag)
{
    struct buffer out = {};

    write_message(&out, MSG_COMMAND_COMPLETE, (struct slice){tag, strlen(tag) + 1});
    pump_emit(&relay->conn->replies, &out);
}

void inject_ready(struct relay *relay)
{
    struct buffer out = {};

    write_message(&out, MSG_READY, (struct slice){&relay->transaction.status, 1});
    pump_emit(&relay->conn->replies, &out);
}
