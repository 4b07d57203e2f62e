/* Writes steps as one Query text, around the client's own bytes. */
#pragma once

#include "proxy/relay/steps.h"

/*
 * A comment that says what our SQL is for, on a line of its own, since pg_stat_activity shows only
 * the start of a text. Adds nothing if the plan has no action.
 */
void splice_add_heading(struct buffer *text, const struct planned *planned);

/* The steps must be for statements, and reach to the end of their script. The caller frees it. */
char *splice_text(const struct steps *steps);

/* Turns an error's position in the spliced text into its position in the client's. */
size_t splice_client_position(const struct steps *steps, size_t position);
