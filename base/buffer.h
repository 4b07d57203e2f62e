/* Borrowed and owned runs of bytes. */
#pragma once

#include "base/alloc.h"

#include <stdio.h>
#include <string.h>

struct slice {
    const char *data;
    size_t length;
};

/* Zeroed is empty. Once anything has been added, a NUL follows the content. */
struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline struct slice slice_from(struct slice slice, size_t offset)
{
    return (struct slice){slice.data + offset, slice.length - offset};
}

/* Some editors begin a file in UTF-8 with that mark. */
static inline struct slice slice_without_byte_order_mark(struct slice text)
{
    struct slice mark = slice_of("\xef\xbb\xbf");
    bool marked = text.length >= mark.length && memcmp(text.data, mark.data, mark.length) == 0;

    return slice_from(text, marked ? mark.length : 0);
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data ? buffer->data : "", buffer->length};
}

/* Makes room to add this much without moving. */
void buffer_reserve(struct buffer *buffer, size_t length);
void buffer_add(struct buffer *buffer, const void *data, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_hex(struct buffer *buffer, const char *text);
void buffer_add_replacing(struct buffer *buffer, const char *text, const char *old,
                          const char *replacement);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* Add the rest of a file, or the whole of one. On failure errno says why. */
[[nodiscard]] bool buffer_add_file(struct buffer *buffer, FILE *file);
[[nodiscard]] bool buffer_add_path(struct buffer *buffer, const char *path);

/* Hands the content to the caller as a string, and leaves the buffer empty. */
char *buffer_take(struct buffer *buffer);
void buffer_free(struct buffer *buffer);
