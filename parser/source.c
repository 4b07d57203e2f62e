#include "parser/source.h"

#include <ctype.h>
#include <sys/param.h>

size_t dialect_character_size(const struct dialect *dialect, const char *at)
{
    if (isascii(*at) || !dialect->character_size)
        return 1;
    size_t claimed = (size_t)dialect->character_size(at, dialect->encoding_id);
    size_t size = 1;

    /* No encoding has a trailing byte below '0', so a cut character hides no quote or line end. */
    while (size < claimed && (unsigned char)at[size] >= '0')
        size++;
    return size;
}

size_t dialect_count_characters(const struct dialect *dialect, struct slice text)
{
    size_t count = 0;

    for (size_t at = 0; at < text.length; at += dialect_character_size(dialect, text.data + at))
        count++;
    return count;
}

size_t dialect_prefix_size(const struct dialect *dialect, struct slice text, size_t count)
{
    size_t size = 0;

    for (; count && size < text.length; count--)
        size += dialect_character_size(dialect, text.data + size);
    return MIN(size, text.length);
}
