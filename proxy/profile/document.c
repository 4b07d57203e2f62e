#include "proxy/profile/document.h"

#include "proxy/config/options.h"

#include <errno.h>
#include <stdlib.h>

/* libyaml recurses to write a document, and takes quadratic time to read deep nesting. */
#define DEPTH_LIMIT 100
/* Mappings searched for one key. Merge keys can form a circle. */
#define MERGE_LIMIT 1000

static yaml_node_t *node_at(struct document *document, int node, yaml_node_type_t type)
{
    yaml_node_t *found = yaml_document_get_node(&document->yaml, node);

    return found && found->type == type ? found : NULL;
}

static void start_parser(yaml_parser_t *parser, struct slice text)
{
    yaml_parser_initialize(parser);
    yaml_parser_set_input_string(parser, (const yaml_char_t *)text.data, text.length);
}

/* libyaml's messages never quote the text, which may hold a password. */
[[noreturn]] static void die_of_syntax(const char *name, const yaml_parser_t *parser)
{
    if (parser->error == YAML_READER_ERROR)
        options_die("%s is not text in UTF-8: %s at byte %zu", name, parser->problem,
                    parser->problem_offset);
    options_die("%s is not valid YAML: line %zu: %s", name, parser->problem_mark.line + 1,
                parser->problem);
}

/*
 * Checks the limits, and returns a byte for each node: whether it has a tag of its own.
 * A loaded document cannot tell `!!str 123` from `123`.
 */
static struct buffer survey(const char *name, struct slice text)
{
    struct buffer tagged = {};
    yaml_parser_t parser;
    yaml_event_type_t type = YAML_NO_EVENT;
    int depth = 0;
    int documents = 0;

    start_parser(&parser, text);
    while (type != YAML_STREAM_END_EVENT) {
        yaml_event_t event;

        if (!yaml_parser_parse(&parser, &event))
            die_of_syntax(name, &parser);
        type = event.type;
        bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        if (opens || type == YAML_SCALAR_EVENT)
            buffer_add(&tagged, &(char){(char)(!opens && event.data.scalar.tag)}, 1);
        depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
        if (depth > DEPTH_LIMIT)
            options_die("%s is nested more than %d deep", name, DEPTH_LIMIT);
        if (type == YAML_DOCUMENT_START_EVENT && documents++)
            options_die("%s is not valid for dbt: line %zu starts a second YAML document", name,
                        event.start_mark.line + 1);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return tagged;
}

/* Chooses styles that keep each value's type when written. Flow style would turn a null into ''. */
static void fix_style(yaml_node_t *node, bool tagged)
{
    if (node->type == YAML_MAPPING_NODE)
        node->data.mapping.style = YAML_BLOCK_MAPPING_STYLE;
    else if (node->type == YAML_SEQUENCE_NODE)
        node->data.sequence.style = YAML_BLOCK_SEQUENCE_STYLE;
    else if (tagged || node->data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        node->data.scalar.style = YAML_DOUBLE_QUOTED_SCALAR_STYLE;
}

struct document *document_parse(const char *name, struct slice text)
{
    struct document *document = xalloc(sizeof(*document));
    struct buffer tagged = survey(name, text);
    yaml_parser_t parser;

    start_parser(&parser, text);
    if (!yaml_parser_load(&parser, &document->yaml))
        die_of_syntax(name, &parser);
    yaml_parser_delete(&parser);
    for (size_t i = 0; i < tagged.length; i++)
        fix_style(&document->yaml.nodes.start[i], tagged.data[i]);
    buffer_free(&tagged);
    document->name = xstrdup(name);
    return document;
}

struct document *document_read(const char *path)
{
    struct buffer text = {};

    if (!buffer_add_path(&text, path))
        options_die("cannot read %s: %s", path, strerror(errno));
    struct document *document = document_parse(path, buffer_slice(&text));
    buffer_free(&text);
    return document;
}

void document_free(struct document *document)
{
    if (!document)
        return;
    yaml_document_delete(&document->yaml);
    free(document->name);
    free(document);
}

static bool is_key(struct document *document, const yaml_node_pair_t *pair, const char *key)
{
    const char *text = document_text(document, pair->key);

    return text && strcmp(text, key) == 0;
}

/* Of two equal keys, the later one counts. */
static yaml_node_pair_t *own_pair(struct document *document, yaml_node_t *mapping, const char *key)
{
    for (yaml_node_pair_t *pair = mapping->data.mapping.pairs.top;
         pair > mapping->data.mapping.pairs.start;) {
        if (is_key(document, --pair, key))
            return pair;
    }
    return NULL;
}

/* node is a mapping, or the list of mappings that a merge key has, of which the first counts. */
static int search(struct document *document, int node, const char *key, int *searched)
{
    yaml_node_t *list = *searched ? node_at(document, node, YAML_SEQUENCE_NODE) : NULL;
    yaml_node_t *mapping = node_at(document, node, YAML_MAPPING_NODE);
    int found = 0;

    if (++*searched > MERGE_LIMIT)
        options_die("%s has merge keys in a circle, or over %d for one mapping", document->name,
                    MERGE_LIMIT);
    if (list) {
        for (const yaml_node_item_t *item = list->data.sequence.items.start;
             !found && item < list->data.sequence.items.top; item++)
            found = search(document, *item, key, searched);
    }
    if (!mapping)
        return found;

    const yaml_node_pair_t *pair = own_pair(document, mapping, key);
    if (pair)
        return pair->value;
    pair = own_pair(document, mapping, "<<");
    return pair ? search(document, pair->value, key, searched) : 0;
}

int document_get(struct document *document, int mapping, const char *key)
{
    return search(document, mapping, key, &(int){});
}

char *document_keys(struct document *document, int mapping)
{
    const yaml_node_t *node = node_at(document, mapping, YAML_MAPPING_NODE);
    struct buffer keys = {};

    for (const yaml_node_pair_t *pair = node ? node->data.mapping.pairs.start : NULL;
         node && pair < node->data.mapping.pairs.top; pair++) {
        const char *key = document_text(document, pair->key);

        if (key && !is_key(document, pair, "<<"))
            buffer_printf(&keys, "%s%s", keys.length ? ", " : "", key);
    }
    return keys.length ? buffer_take(&keys) : xstrdup("none");
}

bool document_is_null(struct document *document, int node)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL"};
    const yaml_node_t *scalar = node_at(document, node, YAML_SCALAR_NODE);

    for (size_t i = 0; scalar && i < COUNT_OF(spellings); i++) {
        if (strcmp((const char *)scalar->data.scalar.value, spellings[i]) == 0)
            return scalar->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    }
    return !node;
}

const char *document_text(struct document *document, int node)
{
    const yaml_node_t *scalar = node_at(document, node, YAML_SCALAR_NODE);

    return scalar && !document_is_null(document, node) ? (const char *)scalar->data.scalar.value
                                                       : NULL;
}

int document_add_scalar(struct document *document, const char *text, bool is_plain)
{
    return yaml_document_add_scalar(&document->yaml, NULL, (const yaml_char_t *)text, -1,
                                    is_plain ? YAML_PLAIN_SCALAR_STYLE
                                             : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

int document_copy(struct document *document, int mapping)
{
    int copy = yaml_document_add_mapping(&document->yaml, NULL, YAML_BLOCK_MAPPING_STYLE);
    const yaml_node_t *original = must(node_at(document, mapping, YAML_MAPPING_NODE));

    for (const yaml_node_pair_t *pair = original->data.mapping.pairs.start;
         pair < original->data.mapping.pairs.top; pair++)
        yaml_document_append_mapping_pair(&document->yaml, copy, pair->key, pair->value);
    return copy;
}

void document_set(struct document *document, int mapping, const char *key, int value)
{
    yaml_node_pair_t *pair =
        own_pair(document, must(node_at(document, mapping, YAML_MAPPING_NODE)), key);

    if (pair)
        pair->value = value;
    else
        yaml_document_append_mapping_pair(&document->yaml, mapping,
                                          document_add_scalar(document, key, false), value);
}

static int add_output(void *out, unsigned char *data, size_t length)
{
    buffer_add(out, data, length);
    return true;
}

void document_dump(struct document *document, struct buffer *out)
{
    yaml_emitter_t emitter;

    yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output(&emitter, add_output, out);
    yaml_emitter_set_width(&emitter, -1);
    if (!yaml_emitter_dump(&emitter, &document->yaml) || !yaml_emitter_close(&emitter))
        options_die("cannot copy %s: %s", document->name, emitter.problem);
    yaml_emitter_delete(&emitter);
}
