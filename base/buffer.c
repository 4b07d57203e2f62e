#include "base/buffer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/param.h>

void buffer_reserve(struct buffer *buffer, size_t length)
{
    size_t needed = buffer->length + length + 1;

    if (!buffer->data || needed > buffer->capacity) {
        buffer->capacity = MAX(MAX(needed, 64), buffer->capacity * 2);
        buffer->data = must(realloc(buffer->data, buffer->capacity));
    }
}

void buffer_add(struct buffer *buffer, const void *data, size_t length)
{
    buffer_reserve(buffer, length);
    memcpy(buffer->data + buffer->length, data, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_hex(struct buffer *buffer, const char *text)
{
    static const char digits[] = "0123456789abcdef";

    for (const unsigned char *at = (const unsigned char *)text; *at; at++)
        buffer_add(buffer, (char[]){digits[*at >> 4], digits[*at & 0xf]}, 2);
}

void buffer_add_replacing(struct buffer *buffer, const char *text, const char *old,
                          const char *replacement)
{
    for (const char *at; (at = strstr(text, old)); text = at + strlen(old)) {
        buffer_add(buffer, text, (size_t)(at - text));
        buffer_add_text(buffer, replacement);
    }
    buffer_add_text(buffer, text);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_add(buffer, must(length < 0 ? NULL : text), (size_t)length);
    free(text);
}

bool buffer_add_file(struct buffer *buffer, FILE *file)
{
    char block[BUFSIZ];

    while (!feof(file) && !ferror(file))
        buffer_add(buffer, block, fread(block, 1, sizeof(block), file));
    return !ferror(file);
}

bool buffer_add_path(struct buffer *buffer, const char *path)
{
    FILE *file = fopen(path, "re");
    bool added = file && buffer_add_file(buffer, file);

    if (file)
        fclose(file);
    return added;
}

char *buffer_take(struct buffer *buffer)
{
    char *text = buffer->data ? buffer->data : xstrdup("");

    *buffer = (struct buffer){};
    return text;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){};
}
