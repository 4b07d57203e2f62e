/*
 * The statement forms that are recognised. Each is short and fixed, so it is matched on tokens.
 * That works the same when the grammar rejects the text, as it does Redshift's, and builds no tree
 * for deep SQL to overflow.
 */
#pragma once

#include "parser/statement.h"

/*
 * Tries each form of a wanted kind on the statement in span. Fills in the kind, the syntax and the
 * span, or returns false, owning nothing.
 */
[[nodiscard]] bool forms_read(const struct source *source, struct span span, kind_set wanted,
                              struct statement *statement);

/* A quick look at the first word. False proves that forms_read() would find nothing. */
bool forms_may_match(const struct source *source, struct span span, kind_set wanted);
