#include "parser/comment.h"

#include "parser/tokens.h"

#include <jansson.h>
#include <stdlib.h>
#include <sys/param.h>

#define APP_MARK "\"dbt\""

/* dbt puts the comment first unless told otherwise, and then this much is enough to scan. */
#define USUAL_REACH KIB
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

static bool find_within(const struct source *source, size_t reach, char **node)
{
    struct tokens tokens = tokens_scan(source, (struct span){0, source->length}, reach);
    bool found = false;

    for (size_t i = 0; i < tokens.count && !found; i++) {
        const struct token *token = &tokens.items[i];

        found = token->kind == TOKEN_COMMENT && read_comment(token_text(&tokens, token), node);
    }
    free(tokens.items);
    return found;
}

bool comment_find_dbt(const struct source *source, char **node)
{
    size_t reach = MIN(source->length, COMMENT_REACH);

    if (!memchr(source->text, '{', reach) ||
        !memmem(source->text, reach, APP_MARK, strlen(APP_MARK)))
        return false;
    return find_within(source, USUAL_REACH, node) ||
           (reach > USUAL_REACH && find_within(source, reach, node));
}
