/* Fills in the SQL under rules/sql/. */
#pragma once

#include "rules/rules.h"

/*
 * Replaces @arguments with a text array of these values, any of which may be NULL. They travel in
 * hex, so the result is ASCII and no name can end a string, whatever the connection's settings.
 */
char *template_fill(const char *template, const struct dialect *dialect, const char *const values[],
                    size_t count);

/* The same, with the statement's table as the only value. */
char *template_for_table(const char *template, const struct occasion *occasion);
