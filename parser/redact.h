/* Makes SQL fit for the log: one line, no comments, and ? for each literal. */
#pragma once

#include "parser/source.h"

/*
 * parsed says whether the grammar accepted the text. Where it did not, a stray quote may have
 * turned the strings inside out, so the result ends at the first one. The caller frees it.
 */
char *redact(const struct source *source, struct span span, bool parsed);

/* The same for a whole text in UTF-8 with standard strings. */
char *redact_text(const char *sql);
