#include "proxy/relay/speak.h"

#define PRIVATE_NAME "ddlgate private"

#define BYTES(literal) ((struct slice){literal, sizeof(literal) - 1})

void speak_message(struct relay *relay, struct buffer *out, char type, struct slice body,
                   enum owner owner)
{
    write_message(out, type, body);
    pending_push(&relay->pending, (struct request){.type = type, .owner = owner});
}

void speak_statement(struct relay *relay, struct buffer *out, const char *sql, enum owner owner)
{
    struct buffer parse = {0};

    write_string(&parse, PRIVATE_NAME);
    write_string(&parse, sql);
    buffer_add(&parse, "\0", 2); /* no parameter types */

    /* If the last one failed, the server skipped its Close. */
    speak_message(relay, out, MSG_CLOSE, BYTES("P" PRIVATE_NAME "\0"), owner);
    speak_message(relay, out, MSG_CLOSE, BYTES("S" PRIVATE_NAME "\0"), owner);
    speak_message(relay, out, MSG_PARSE, buffer_slice(&parse), owner);
    /* No parameter formats, parameters or result formats; then no limit on rows. */
    speak_message(relay, out, MSG_BIND, BYTES(PRIVATE_NAME "\0" PRIVATE_NAME "\0\0\0\0\0\0\0"),
                  owner);
    speak_message(relay, out, MSG_EXECUTE, BYTES(PRIVATE_NAME "\0\0\0\0\0"), owner);
    speak_message(relay, out, MSG_CLOSE, BYTES("P" PRIVATE_NAME "\0"), owner);
    speak_message(relay, out, MSG_CLOSE, BYTES("S" PRIVATE_NAME "\0"), owner);
    buffer_free(&parse);
}

void speak_batch(struct relay *relay, struct buffer *out, const char *sql, enum owner owner)
{
    if (sql)
        speak_statement(relay, out, sql, owner);
    speak_message(relay, out, MSG_SYNC, BYTES(""), owner);
}

void speak_send(struct relay *relay, struct buffer *out)
{
    if (relay->pending.unflushed)
        speak_message(relay, out, MSG_FLUSH, BYTES(""), OWNER_NOBODY);
    pump_emit(&relay->conn->requests, out);
}

void speak_bare(struct relay *relay, char type, enum owner owner)
{
    struct buffer out = {0};

    speak_message(relay, &out, type, BYTES(""), owner);
    pump_emit(&relay->conn->requests, &out);
}

bool speak_settle(struct relay *relay)
{
    if (relay->pending.count && relay->pending.unflushed)
        speak_bare(relay, MSG_FLUSH, OWNER_NOBODY);
    return relay_is_quiet(relay);
}

void speak_to_client(struct relay *relay, const char *severity, const char *sqlstate,
                     const char *cause)
{
    struct buffer out = {0};

    write_error(&out, severity, sqlstate, cause,
                strcmp(relay->parameters.dialect.encoding, "UTF8") == 0);
    pump_emit(&relay->conn->replies, &out);
}

void speak_ready(struct relay *relay)
{
    struct buffer out = {0};

    write_message(&out, MSG_READY, (struct slice){&relay->transaction.status, 1});
    pump_emit(&relay->conn->replies, &out);
}
