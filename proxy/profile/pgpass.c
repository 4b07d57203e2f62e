#include "proxy/profile/pgpass.h"

/* Returns what follows the line's first field, or NULL if that field does not match value. */
static const char *after_match(const char *line, const char *value)
{
    if (strncmp(line, "*:", 2) == 0)
        return line + 2;
    /* As in libpq, a colon that is part of the value need not be escaped. */
    for (; *value; value++) {
        line += *line == '\\';
        if (*line++ != *value)
            return NULL;
    }
    return *line == ':' ? line + 1 : NULL;
}

void pgpass_translate(const char *original, const struct endpoint *warehouse,
                      const struct endpoint *proxy, struct buffer *out)
{
    for (const char *line = original; *line; line += strspn(line, "\n")) {
        const char *rest = after_match(line, warehouse->host);

        rest = rest ? after_match(rest, warehouse->port) : NULL;
        if (rest)
            buffer_printf(out, "%s:%s:%.*s\n", proxy->host, proxy->port, (int)strcspn(rest, "\n"),
                          rest);
        line += strcspn(line, "\n");
    }
    /* This empty password keeps one that is meant for a local server from the warehouse. */
    buffer_printf(out, "%s:%s:*:*:\n%s", proxy->host, proxy->port, original);
}
