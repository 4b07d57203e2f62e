/* The psql script that makes lost objects again. */
#pragma once

#include "proxy/audit/ledger.h"

/*
 * Saves the script in the state directory, and logs its path or why it could not. Each doubt is
 * missing or homeless, and there is at least one.
 */
void restore_write_script(const struct doubt *const *doubts, size_t count);
