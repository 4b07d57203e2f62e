/* Parses the SQL of a message: at once if it is small, in the thread pool if not. */
#pragma once

#include "parser/script.h"
#include "proxy/wire/conn.h"

/* Longer messages stream through unread. Redshift takes no longer statement. */
#define INSPECT_LIMIT (16 * MIB + KIB)

struct inspection;

/*
 * Returns the script, which *inspection owns, or NULL if the caller must hold the frame and call
 * again. sql lies in the frame. A result is used again until the dialect changes or more is wanted.
 */
struct script *inspect(struct inspection **inspection, struct conn *conn, const struct frame *frame,
                       struct slice sql, const struct dialect *dialect,
                       struct script_options options);

/* Whether the pool is reading the frame, which must then be held. Accepts NULL. */
bool inspect_is_busy(const struct inspection *inspection);

/* Once the frame has been dealt with, or the connection has ended. */
void inspect_end(struct inspection **inspection);
