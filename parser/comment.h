/* dbt's query comment: a JSON object whose "app" is "dbt". */
#pragma once

#include "parser/source.h"

/* Returns whether the text has one. If that names a node, *node is set, for the caller to free. */
bool comment_find_dbt(const struct source *source, char **node);
