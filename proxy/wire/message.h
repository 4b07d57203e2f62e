/* Reading and writing the messages of PostgreSQL's protocol. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

#define HEADER_SIZE 5

/* Sent by the client. */
enum {
    MSG_BIND = 'B',
    MSG_CLOSE = 'C',
    MSG_COPY_DATA = 'd', /* by both sides */
    MSG_COPY_DONE = 'c',
    MSG_COPY_FAIL = 'f',
    MSG_DESCRIBE = 'D',
    MSG_EXECUTE = 'E',
    MSG_FLUSH = 'H',
    MSG_FUNCTION_CALL = 'F',
    MSG_PARSE = 'P',
    MSG_PASSWORD = 'p',
    MSG_QUERY = 'Q',
    MSG_SYNC = 'S',
    MSG_TERMINATE = 'X',
};

/* Sent by the server. */
enum {
    MSG_AUTHENTICATION = 'R',
    MSG_BACKEND_KEY = 'K',
    MSG_BIND_COMPLETE = '2',
    MSG_CLOSE_COMPLETE = '3',
    MSG_COMMAND_COMPLETE = 'C',
    MSG_COPY_BOTH = 'W',
    MSG_COPY_IN = 'G',
    MSG_DATA_ROW = 'D',
    MSG_EMPTY_QUERY = 'I',
    MSG_ERROR = 'E',
    MSG_NEGOTIATE_VERSION = 'v',
    MSG_NO_DATA = 'n',
    MSG_NOTICE = 'N',
    MSG_NOTIFICATION = 'A',
    MSG_PARAMETER_STATUS = 'S',
    MSG_PARSE_COMPLETE = '1',
    MSG_PORTAL_SUSPENDED = 's',
    MSG_READY = 'Z',
    MSG_ROW_DESCRIPTION = 'T',
};

/* Fields of an error or a notice. */
enum {
    FIELD_CONTEXT = 'W',
    FIELD_INTERNAL_POSITION = 'p',
    FIELD_INTERNAL_QUERY = 'q',
    FIELD_MESSAGE = 'M',
    FIELD_POSITION = 'P',
    FIELD_ROUTINE = 'R',
    FIELD_SEVERITY = 'V',
    FIELD_SQLSTATE = 'C',
    FIELD_TRANSLATED_SEVERITY = 'S',
};

/* What is read borrows from the input. After an overrun, reads return zero or "". */
struct reader {
    struct slice rest;
    bool overrun;
};

static inline uint32_t load_u32(const char *at)
{
    const unsigned char *byte = (const unsigned char *)at;

    return (uint32_t)byte[0] << 24 | (uint32_t)byte[1] << 16 | (uint32_t)byte[2] << 8 | byte[3];
}

char read_byte(struct reader *reader);
uint16_t read_u16(struct reader *reader);
uint32_t read_u32(struct reader *reader);
const char *read_string(struct reader *reader);

/* A field of an error or a notice, or "". */
const char *message_field(struct slice body, char code);

/* In English where the server says it so, as PostgreSQL does and Redshift need not. */
const char *message_severity(struct slice body);

/* Returns a mark for message_end(), which fills in the length. Type 0 starts a start-up packet. */
size_t message_begin(struct buffer *out, char type);
void message_end(struct buffer *out, size_t mark);

void write_u32(struct buffer *out, uint32_t value);
void write_string(struct buffer *out, const char *text);
void write_field(struct buffer *out, char code, const char *text);
void write_message(struct buffer *out, char type, struct slice body);

/*
 * An ErrorResponse in ddlgate's own name, or a NoticeResponse if severity is NOTICE. The text is
 * kept to ASCII unless the client is known to read UTF-8.
 */
void write_error(struct buffer *out, const char *severity, const char *sqlstate, const char *cause,
                 bool utf8);
