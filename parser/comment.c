#include "parser/comment.h"

#include "parser/lexer.h"

#include <jansson.h>
#include <sys/param.h>

#define APP_MARK "\"dbt\""
#define COMMENT_REACH (64 * KIB)
#define NODE_LIMIT 512

static bool read_comment(struct slice comment, char **node)
{
    json_t *object = json_loadb(comment.data + 2, comment.length - 2, JSON_DISABLE_EOF_CHECK, NULL);
    const char *app = json_string_value(json_object_get(object, "app"));
    const char *id = json_string_value(json_object_get(object, "node_id"));
    bool is_dbt = app && strcmp(app, "dbt") == 0;

    if (is_dbt && id)
        *node = xstrndup(id, NODE_LIMIT);
    json_decref(object);
    return is_dbt;
}

bool comment_find_dbt(const struct source *source, char **node)
{
    size_t reach = MIN(source->length, COMMENT_REACH);

    if (!memchr(source->text, '{', reach) ||
        !memmem(source->text, reach, APP_MARK, strlen(APP_MARK)))
        return false;
    for (struct token token = lexer_next(source, 0); token.span.start < reach;
         token = lexer_next(source, token.span.end)) {
        if (token.kind == TOKEN_COMMENT && read_comment(source_slice(source, token.span), node))
            return true;
    }
    return false;
}
