#include "parser/name.h"

#include <ctype.h>
#include <stdlib.h>

static char *fold_word(const struct dialect *dialect, struct slice word)
{
    char *name = xstrndup(word.data, word.length);

    for (char *at = name; *at; at += dialect_character_size(dialect, at))
        *at = (char)tolower((unsigned char)*at);
    return name;
}

static char *unquote(struct slice quoted)
{
    char *name = xalloc(quoted.length);
    size_t length = 0;

    for (size_t i = 1; i + 1 < quoted.length; i += quoted.data[i] == '"' ? 2 : 1)
        name[length++] = quoted.data[i];
    return name;
}

/* Returns the end of what it wrote. */
static char *put_utf8(char *to, unsigned long code)
{
    static const unsigned char leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *to++ = (char)(leads[more] | code >> 6 * more);
    while (more--)
        *to++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return to;
}

/* Decodes in place. Gives up on surrogate pairs, and beyond ASCII in other encodings than UTF-8. */
static bool unescape(char *name, char escape, const struct dialect *dialect)
{
    bool utf8 = !dialect->encoding || strcmp(dialect->encoding, "UTF8") == 0;
    char *to = name;

    for (const char *at = name; *at;) {
        if (*at != escape || *++at == escape) {
            *to++ = *at++;
            continue;
        }
        size_t count = *at == '+' ? (at++, 6) : 4;
        char digits[7] = "";
        char *end;
        unsigned long code = strtoul(strncat(digits, at, count), &end, 16);

        if (!isxdigit((unsigned char)*digits) || end != digits + count || !code ||
            code > (utf8 ? 0x10ffff : 0x7f) || (code & ~0x7ffUL) == 0xd800)
            return false;
        to = put_utf8(to, code);
        at += count;
    }
    *to = '\0';
    return !dialect->ascii_in_characters;
}

char *name_decode(const struct source *source, struct token token, char escape)
{
    struct slice text = source_slice(source, token.span);

    if (token.kind == TOKEN_WORD)
        return fold_word(source->dialect, text);
    if (token.kind == TOKEN_QUOTED_NAME)
        return unquote(text);
    if (token.kind != TOKEN_UNICODE_NAME)
        return NULL;

    char *name = unquote(slice_from(text, strlen("U&")));
    if (unescape(name, escape, source->dialect))
        return name;
    free(name);
    return NULL;
}

void name_add_quoted(struct buffer *sql, const char *name)
{
    buffer_add_text(sql, "\"");
    for (; *name; name++)
        buffer_add(sql, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    buffer_add_text(sql, "\"");
}

char *table_name_sibling(const struct table_name *table, const char *name)
{
    struct buffer spelled = {};

    if (table->schema) {
        name_add_quoted(&spelled, table->schema);
        buffer_add_text(&spelled, ".");
    }
    name_add_quoted(&spelled, name);
    return buffer_take(&spelled);
}

bool table_name_same_schema(const struct table_name *a, const struct table_name *b)
{
    return a->schema && b->schema ? strcmp(a->schema, b->schema) == 0 : a->schema == b->schema;
}

bool table_name_equals(const struct table_name *a, const struct table_name *b)
{
    return table_name_same_schema(a, b) && strcmp(a->name, b->name) == 0;
}

void table_name_free(struct table_name *table)
{
    free(table->spelled);
    free(table->schema);
    free(table->name);
    *table = (struct table_name){};
}
