#include "proxy/profile/dotenv.h"

#include "base/buffer.h"
#include "proxy/config/options.h"
#include "proxy/profile/nearest.h"

#include <jansson.h>
#include <stdlib.h>
#include <strings.h>

#define BLANK " \t"
#define LINE_END "\r\n"

static char *path;
static json_t *values; /* null for a value with an escape or a ${..}, which we do not expand */

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, BLANK);
}

/* Each read_ function returns where its text ends. Quoted text may span lines. */
static const char *read_quoted(const char *quote, struct slice *text)
{
    const char *end = quote + 1;

    while (*end && *end != *quote)
        end += *end == '\\' && end[1] ? 2 : 1;
    if (!*end)
        return quote;
    *text = (struct slice){quote + 1, (size_t)(end - quote - 1)};
    return end + 1;
}

static const char *read_name(const char *at, struct slice *name)
{
    if (strncmp(at, "export", strlen("export")) == 0 && strspn(at + strlen("export"), BLANK))
        at = skip_blanks(at + strlen("export"));
    if (*at == '\'')
        return read_quoted(at, name);
    *name = (struct slice){at, strcspn(at, "=#" BLANK LINE_END)};
    return at + name->length;
}

/* at follows the equals sign. A comment begins at a # that follows a blank. */
static const char *read_value(const char *at, struct slice *value)
{
    const char *start = skip_blanks(at);
    const char *end = start;

    if (*start == '\'' || *start == '"')
        return read_quoted(start, value);
    for (at = start; !strchr(LINE_END, *at) && !(*at == '#' && strchr(BLANK, at[-1])); at++)
        end = strchr(BLANK, *at) ? end : at + 1;
    *value = (struct slice){start, (size_t)(end - start)};
    return end;
}

/* As in dbt, a line that is not an assignment is passed over. */
static const char *read_line(const char *at)
{
    struct slice name = {};
    struct slice value = {};

    at = skip_blanks(read_name(at, &name));
    if (name.length && *at == '=')
        at = skip_blanks(read_value(at + 1, &value));
    if (value.data && strchr("#" LINE_END, *at)) {
        bool expands =
            memchr(value.data, '\\', value.length) || memmem(value.data, value.length, "${", 2);

        json_object_setn_new_nocheck(values, name.data, name.length,
                                     expands ? json_null()
                                             : json_stringn_nocheck(value.data, value.length));
    }
    return at + strcspn(at, LINE_END);
}

static bool is_disabled(void)
{
    static const char *const affirmations[] = {"1", "true", "t", "yes", "y"};
    const char *disabled = getenv("PYTHON_DOTENV_DISABLED");

    for (size_t i = 0; disabled && i < COUNT_OF(affirmations); i++) {
        if (strcasecmp(disabled, affirmations[i]) == 0)
            return true;
    }
    return false;
}

static void load(void)
{
    char *directory = is_disabled() ? NULL : nearest_directory_with(".env");
    struct buffer text = {};

    values = must(json_object());
    if (!directory)
        return;
    path = xformat("%s/.env", directory);
    free(directory);
    /* A dbt that reads the file will complain of it, and an older one has no need of it. */
    if (buffer_add_path(&text, path)) {
        const char *at = slice_without_byte_order_mark(buffer_slice(&text)).data;

        while (*(at += strspn(at, BLANK LINE_END)))
            at = read_line(at);
    }
    buffer_free(&text);
}

static const json_t *find(const char *name)
{
    if (!values)
        load();
    return json_object_get(values, name);
}

const char *dotenv_get(const char *name, const char *fallback)
{
    if (getenv(name))
        return getenv(name);
    if (!find(name))
        return fallback;
    const char *value = json_string_value(find(name));

    if (!value)
        options_die("%s gives %s a value with \\ or ${..}, which ddlgate does not expand; put "
                    "`dotenv run --no-override --` in front of ddlgate, or export the variable",
                    path, name);
    if (fallback && strcmp(value, fallback) != 0)
        options_die("%s sets %s, which dbt 1.12 obeys and an older dbt does not; to use the file, "
                    "put `dotenv run --no-override --` in front of ddlgate, or export the "
                    "variable; to ignore the file, set PYTHON_DOTENV_DISABLED=1",
                    path, name);
    return value;
}

void dotenv_check(const char *name, const char *assumed)
{
    dotenv_get(name, assumed);
}

bool dotenv_names(const char *name)
{
    return find(name);
}
