#include "rules/engine/template.h"

#include <assert.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define PLACEHOLDER "@arguments"
#define DESCRIPTION_LIMIT 200

static bool is_plain(char c)
{
    return isascii(c) && (isalnum(c) || (c && strchr(" _.,\"()?=", c)));
}

static void add_value(struct buffer *sql, const char *value, const char *encoding)
{
    const char *end = value;

    if (!value) {
        buffer_add_text(sql, "NULL");
        return;
    }
    while (is_plain(*end))
        end++;
    if (!*end) {
        buffer_printf(sql, "'%s'", value);
        return;
    }
    buffer_add_text(sql, "pg_catalog.convert_from(pg_catalog.decode('");
    buffer_add_hex(sql, value);
    buffer_printf(sql, "', 'hex'), '%s')", encoding);
}

const char *template_number(char text[24], uint64_t number)
{
    snprintf(text, 24, "%" PRIu64, number);
    return text;
}

char *template_fill(const char *template, const struct dialect *dialect, struct arguments arguments)
{
    const char *placeholder = strstr(template, PLACEHOLDER);
    struct buffer sql = {};

    assert(placeholder && arguments.count);
    buffer_add(&sql, template, (size_t)(placeholder - template));
    for (size_t i = 0; i < arguments.count; i++) {
        buffer_add_text(&sql, i ? ", " : "ARRAY[");
        add_value(&sql, arguments.values[i], dialect->encoding ? dialect->encoding : "UTF8");
    }
    buffer_add_text(&sql, "]");
    buffer_add_text(&sql, placeholder + strlen(PLACEHOLDER));
    return buffer_take(&sql);
}

struct action *template_add(const struct rule_input *input, struct plan *plan, enum when when,
                            const char *template, struct arguments arguments)
{
    return plan_add(plan, when, template_fill(template, input->facts->dialect, arguments),
                    ACTION_BLOCK);
}

struct action *template_try(const struct rule_input *input, struct plan *plan, enum when when,
                            const char *template, struct arguments arguments)
{
    struct action *action = template_add(input, plan, when, template, arguments);

    action->flags |= ACTION_TENTATIVE;
    return action;
}

char *template_describe(const struct statement *statement)
{
    char *text = statement_redacted(statement);

    text[strnlen(text, DESCRIPTION_LIMIT)] = '\0';
    for (char *at = text; *at; at++) {
        if (!is_plain(*at))
            *at = '?';
    }
    return text;
}
