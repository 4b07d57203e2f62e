#include "proxy/wire/message.h"

#include "proxy/observe/log.h"

#include <arpa/inet.h>
#include <stdlib.h>

static const char *take(struct reader *reader, size_t count)
{
    const char *at = reader->rest.data;

    if (reader->overrun || count > reader->rest.length) {
        reader->overrun = true;
        return "\0\0\0";
    }
    reader->rest = slice_from(reader->rest, count);
    return at;
}

char read_byte(struct reader *reader)
{
    return *take(reader, 1);
}

uint16_t read_u16(struct reader *reader)
{
    unsigned char high = (unsigned char)read_byte(reader);

    return (uint16_t)(high << 8 | (unsigned char)read_byte(reader));
}

uint32_t read_u32(struct reader *reader)
{
    return load_u32(take(reader, sizeof(uint32_t)));
}

const char *read_string(struct reader *reader)
{
    return take(reader, strnlen(reader->rest.data, reader->rest.length) + 1);
}

const char *message_field(struct slice body, char code)
{
    struct reader reader = {.rest = body};

    for (char found; (found = read_byte(&reader));) {
        const char *text = read_string(&reader);

        if (found == code)
            return text;
    }
    return "";
}

const char *message_severity(struct slice body)
{
    const char *severity = message_field(body, FIELD_SEVERITY);

    return *severity ? severity : message_field(body, FIELD_TRANSLATED_SEVERITY);
}

size_t message_begin(struct buffer *out, char type)
{
    if (type)
        buffer_add(out, &type, 1);
    write_u32(out, 0);
    return out->length - sizeof(uint32_t);
}

void message_end(struct buffer *out, size_t mark)
{
    uint32_t length = htonl((uint32_t)(out->length - mark));

    memcpy(out->data + mark, &length, sizeof(length));
}

void write_u32(struct buffer *out, uint32_t value)
{
    buffer_add(out, &(uint32_t){htonl(value)}, sizeof(value));
}

void write_string(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

void write_field(struct buffer *out, char code, const char *text)
{
    buffer_add(out, &code, 1);
    write_string(out, text);
}

void write_message(struct buffer *out, char type, struct slice body)
{
    size_t mark = message_begin(out, type);

    buffer_add(out, body.data, body.length);
    message_end(out, mark);
}

void write_error(struct buffer *out, const char *severity, const char *sqlstate, const char *cause,
                 bool utf8)
{
    char *text = xformat("ddlgate: %s", cause);
    size_t mark = message_begin(out, strcmp(severity, "NOTICE") == 0 ? MSG_NOTICE : MSG_ERROR);

    log_sanitize_text(text, utf8);
    write_field(out, FIELD_TRANSLATED_SEVERITY, severity);
    write_field(out, FIELD_SEVERITY, severity);
    write_field(out, FIELD_SQLSTATE, sqlstate);
    write_field(out, FIELD_MESSAGE, text);
    write_string(out, "");
    message_end(out, mark);
    free(text);
}
