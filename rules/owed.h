/* What every owed VACUUM has in common, whichever rule incurred it. */
#pragma once

#include "rules/rules.h"

/* Whether the statement's tables will mean the same later, when search_path may have changed. */
bool owed_is_safe(const struct occasion *occasion);

/* Takes over sql. */
struct debt owed_vacuum(const struct occasion *occasion, char *sql, enum due due);

/* Whether running done makes running wanted pointless. */
bool owed_is_covered(const struct script *wanted, const struct script *done);

/* Whether a warning says that the server passed over a table. routine may be empty. */
bool owed_was_skipped(const char *message, const char *routine);

/* The error text for a client whose transaction committed before the VACUUM failed. */
char *owed_failure_text(const char *redacted, const char *cause);
