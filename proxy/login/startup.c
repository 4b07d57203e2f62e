#include "proxy/login/startup.h"

#include "proxy/wire/message.h"

#define PREAMBLE_SIZE 8
#define PROTOCOL_MAJOR 3
#define CANCEL_CODE 80877102
#define SSL_CODE 80877103
#define GSS_CODE 80877104
#define TLS_HANDSHAKE_RECORD 0x16

/* Redshift's drivers can ask for compression, which would hide every message from ddlgate. */
#define COMPRESSION "_pq_.compression"

static struct startup invalid(const char *problem)
{
    return (struct startup){.kind = STARTUP_INVALID, .problem = problem};
}

static struct startup read_login(struct slice packet)
{
    struct startup startup = {STARTUP_LOGIN, .packet = packet, .user = "", .database = "",
                              .application_name = ""};
    struct reader reader = {.rest = slice_from(packet, PREAMBLE_SIZE)};

    for (const char *name; *(name = read_string(&reader));) {
        const char *value = read_string(&reader);

        if (strcmp(name, "user") == 0)
            startup.user = value;
        else if (strcmp(name, "database") == 0)
            startup.database = value;
        else if (strcmp(name, "application_name") == 0)
            startup.application_name = value;
    }
    if (reader.overrun || reader.rest.length)
        return invalid("the start-up packet's parameters are malformed");
    if (!*startup.database)
        startup.database = startup.user;
    return startup;
}

struct startup startup_read(struct slice input)
{
    struct reader reader = {.rest = input};
    size_t length = read_u32(&reader);

    if (input.length && *input.data == TLS_HANDSHAKE_RECORD)
        return (struct startup){STARTUP_DIRECT_TLS, .packet = input};
    if (input.length && *input.data == MSG_TERMINATE)
        return (struct startup){.kind = STARTUP_TERMINATE};
    /* A first byte that is not zero would mean 16 MiB or more. It is the text of some protocol. */
    if (!reader.overrun && (length < PREAMBLE_SIZE || *input.data))
        return (struct startup){.kind = STARTUP_FOREIGN};
    if (!reader.overrun && length > STARTUP_LIMIT)
        return invalid("the start-up packet is over 32 KiB");
    if (reader.overrun || input.length < length)
        return (struct startup){.kind = STARTUP_INCOMPLETE};

    struct slice packet = {input.data, length};
    uint32_t code = read_u32(&reader);
    if (code == SSL_CODE || code == GSS_CODE)
        return (struct startup){code == SSL_CODE ? STARTUP_SSL_REQUEST : STARTUP_GSS_REQUEST,
                                .packet = packet};
    if (code == CANCEL_CODE)
        return (struct startup){STARTUP_CANCEL, .packet = packet,
                                .key = slice_from(packet, PREAMBLE_SIZE)};
    return code >> 16 == PROTOCOL_MAJOR ? read_login(packet)
                                        : invalid("only version 3 of the protocol is supported");
}

void startup_write(struct buffer *out, struct slice packet)
{
    struct reader reader = {.rest = slice_from(packet, sizeof(uint32_t))};
    size_t mark = message_begin(out, 0);

    write_u32(out, read_u32(&reader));
    for (const char *name; *(name = read_string(&reader));) {
        const char *value = read_string(&reader);

        if (strcasecmp(name, COMPRESSION) != 0) {
            write_string(out, name);
            write_string(out, value);
        }
    }
    write_string(out, "");
    message_end(out, mark);
}
