#include "rules/template.h"

#include <assert.h>

#define PLACEHOLDER "@arguments"

static void add_value(struct buffer *sql, const char *value, const char *encoding)
{
    if (!value) {
        buffer_add_text(sql, "NULL");
        return;
    }
    buffer_add_text(sql, "pg_catalog.convert_from(pg_catalog.decode('");
    buffer_add_hex(sql, value);
    buffer_printf(sql, "', 'hex'), '%s')", encoding);
}

char *template_fill(const char *template, const struct dialect *dialect, const char *const values[],
                    size_t count)
{
    const char *placeholder = strstr(template, PLACEHOLDER);
    struct buffer sql = {0};

    assert(placeholder && count);
    buffer_add(&sql, template, (size_t)(placeholder - template));
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&sql, i ? ", " : "ARRAY[");
        add_value(&sql, values[i], dialect->encoding ? dialect->encoding : "UTF8");
    }
    buffer_printf(&sql, "]%s", placeholder + strlen(PLACEHOLDER));
    return buffer_take(&sql);
}

char *template_for_table(const char *template, const struct occasion *occasion)
{
    const char *table = occasion->statement->tables[0].spelled;

    return template_fill(template, &occasion->script->dialect, &table, 1);
}
