#include "proxy/profile/jinja.h"

#include "proxy/profile/dotenv.h"

#include <ctype.h>
#include <stdlib.h>

#define SPACE " \t\r\n"
#define SECRET_PREFIX "DBT_ENV_SECRET_"
#define NESTING_LIMIT 32

/* After a problem, nothing more is accepted, and every value is empty. */
struct reader {
    const char *at;
    struct document *vars;
    unsigned depth;
    struct rendering result;
};

static char *read_expression(struct reader *reader);

/* Takes over problem, and returns an empty value. */
static char *fail(struct reader *reader, char *problem)
{
    if (reader->result.problem)
        free(problem);
    else
        reader->result.problem = problem;
    reader->at = "";
    return xstrdup("");
}

static char *fail_as_unknown(struct reader *reader)
{
    return fail(reader, xstrdup("has Jinja that ddlgate cannot render; write the value itself, or "
                                "env_var() or var() with a default and simple filters"));
}

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static bool take(struct reader *reader, const char *token)
{
    size_t length = strlen(token);

    reader->at += strspn(reader->at, SPACE);
    if (strncmp(reader->at, token, length) != 0 ||
        (is_word_character(*token) && is_word_character(reader->at[length])))
        return false;
    reader->at += length;
    return true;
}

static void expect(struct reader *reader, const char *token)
{
    if (!take(reader, token))
        free(fail_as_unknown(reader));
}

static void trim(char *text)
{
    size_t start = strspn(text, SPACE);
    size_t end = strlen(text);

    while (end > start && strchr(SPACE, text[end - 1]))
        end--;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
}

static const char *look_up(struct reader *reader, bool in_environment, const char *name,
                           const char *fallback)
{
    struct document *vars = reader->vars;

    if (!in_environment) {
        const char *value =
            vars ? document_text(vars, document_get(vars, DOCUMENT_ROOT, name)) : NULL;

        return value ? value : fallback;
    }
    const char *value = dotenv_get(name, fallback);

    if (value != fallback && strncmp(name, SECRET_PREFIX, strlen(SECRET_PREFIX)) == 0)
        reader->result.is_secret = true;
    return value;
}

/* The arguments of env_var() or var(). */
static char *read_call(struct reader *reader, bool in_environment)
{
    char *fallback = NULL;

    expect(reader, "(");
    char *name = read_expression(reader);
    if (take(reader, ",")) {
        if (take(reader, "default"))
            expect(reader, "=");
        fallback = read_expression(reader);
    }
    expect(reader, ")");

    char *value = xstrdup(look_up(reader, in_environment, name, fallback));
    if (!value)
        value =
            fail(reader, in_environment ? xformat("needs the variable %s, which is not set", name)
                                        : xformat("needs \"%s\" among dbt's --vars", name));
    free(name);
    free(fallback);
    return value;
}

static char *read_literal(struct reader *reader)
{
    const char *start = reader->at;
    size_t digits = strspn(start, "0123456789");

    if (digits) {
        reader->at += digits;
        return xstrndup(start, digits);
    }
    const char *end = *start == '\'' || *start == '"' ? strchr(start + 1, *start) : NULL;
    if (!end || memchr(start, '\\', (size_t)(end - start)))
        return fail_as_unknown(reader);
    reader->at = end + 1;
    return xstrndup(start + 1, (size_t)(end - start - 1));
}

static char *read_operand(struct reader *reader)
{
    if (take(reader, "env_var"))
        return read_call(reader, true);
    if (take(reader, "var"))
        return read_call(reader, false);
    if (!take(reader, "("))
        return read_literal(reader);
    char *value = read_expression(reader);
    expect(reader, ")");
    return value;
}

static void change_case(char *text, int (*change)(int))
{
    for (; *text; text++)
        *text = (char)change((unsigned char)*text);
}

/* Every value is text here, so the filters that only choose a type have nothing to do. */
static void apply_filter(struct reader *reader, char *value)
{
    if (take(reader, "lower"))
        change_case(value, tolower);
    else if (take(reader, "upper"))
        change_case(value, toupper);
    else if (take(reader, "trim") || take(reader, "int") || take(reader, "as_number"))
        trim(value);
    else if (!take(reader, "string") && !take(reader, "as_text") && !take(reader, "as_bool"))
        expect(reader, "as_native");
    if (take(reader, "("))
        expect(reader, ")");
}

static char *read_expression(struct reader *reader)
{
    struct buffer whole = {};

    if (++reader->depth > NESTING_LIMIT)
        return fail_as_unknown(reader);
    do {
        char *value = read_operand(reader);

        while (take(reader, "|"))
            apply_filter(reader, value);
        buffer_add_text(&whole, value);
        free(value);
    } while (take(reader, "~"));
    reader->depth--;
    return buffer_take(&whole);
}

/* What follows {{, up to and including }}. A - on either side removes the white space there. */
static void render_placeholder(struct reader *reader, struct buffer *out)
{
    if (take(reader, "-")) {
        while (out->length && strchr(SPACE, out->data[out->length - 1]))
            out->length--;
    }
    char *value = read_expression(reader);
    buffer_add_text(out, value);
    free(value);
    if (take(reader, "-}}"))
        reader->at += strspn(reader->at, SPACE);
    else
        expect(reader, "}}");
}

struct rendering jinja_render(const char *template, struct document *vars)
{
    struct reader reader = {.at = template, .vars = vars};
    struct buffer out = {};

    while (*reader.at) {
        if (*reader.at != '{' || !reader.at[1] || !strchr("{%#", reader.at[1]))
            buffer_add(&out, reader.at++, 1);
        else if (take(&reader, "{{"))
            render_placeholder(&reader, &out);
        else
            free(fail_as_unknown(&reader));
    }
    if (!reader.result.problem) {
        reader.result.text = buffer_take(&out);
        trim(reader.result.text);
    }
    buffer_free(&out);
    return reader.result;
}
