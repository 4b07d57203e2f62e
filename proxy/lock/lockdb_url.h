/* --lock-url, as arguments for libpq. */
#pragma once

#include "base/alloc.h"

#define LOCKDB_PARAMETER_LIMIT 24

/* Both arrays end with NULL. */
struct lockdb_parameters {
    const char *keywords[LOCKDB_PARAMETER_LIMIT];
    const char *values[LOCKDB_PARAMETER_LIMIT];
};

struct lockdb_parameter {
    const char *keyword;
    const char *value;
};

/* Call once, first. Returns NULL, or a message for the caller to free. No URL is quoted. */
[[nodiscard]] char *lockdb_url_load(void);

/* Our defaults, then the URL, then overrides: NULL, or a list that ends with a NULL keyword. */
struct lockdb_parameters lockdb_url_parameters(const struct lockdb_parameter *overrides);
