/* A YAML document, read as PyYAML reads it for dbt. A node is a number, and 0 is no node. */
#pragma once

#include "base/buffer.h"

#include <yaml.h>

#define DOCUMENT_ROOT 1

struct document {
    yaml_document_t yaml;
    char *name; /* for messages */
};

/* Bad YAML, or a file that cannot be read, ends the process. */
struct document *document_parse(const char *name, struct slice text);
struct document *document_read(const char *path);
void document_free(struct document *document);

/* The value of key in a mapping, following merge keys. Any other node has no keys. */
int document_get(struct document *document, int mapping, const char *key);

/* The keys written in a mapping, as "a, b, c". The caller frees the text. */
char *document_keys(struct document *document, int mapping);

bool document_is_null(struct document *document, int node);

/* A scalar's text. NULL for a null, a list or a mapping. */
const char *document_text(struct document *document, int node);

/* Adds a string, or with is_plain a scalar whose type YAML infers, such as 5432 or true. */
int document_add_scalar(struct document *document, const char *text, bool is_plain);

/* Adds a shallow copy of a mapping, which can be changed without changing the mapping's aliases. */
int document_copy(struct document *document, int mapping);
void document_set(struct document *document, int mapping, const char *key, int value);

/* Writes the document as YAML, and leaves it empty. */
void document_dump(struct document *document, struct buffer *out);
