/* Fills in the SQL under rules/sql/. */
#pragma once

#include "rules/engine/rule.h"

/* Any of the values may be NULL. */
struct arguments {
    const char *const *values;
    size_t count;
};

#define ARGUMENTS(...)                                                                             \
    ((struct arguments){(const char *const[]){__VA_ARGS__},                                        \
                        sizeof((const char *const[]){__VA_ARGS__}) / sizeof(const char *)})

static inline const char *argument_of_bool(bool value)
{
    return value ? "t" : "f";
}

/* A number as an argument. It lasts to the end of the enclosing block. */
#define ARGUMENT_OF_NUMBER(number) template_number((char[24]){}, number)
const char *template_number(char text[24], uint64_t number);

/*
 * Replaces @arguments with a text array of the values. A value that is not plain travels in hex,
 * so the result is ASCII and no name can end a string, whatever the connection's settings.
 */
char *template_fill(const char *template, const struct dialect *dialect,
                    struct arguments arguments);

/* Adds one of our DO blocks to the plan. */
struct action *template_add(const struct rule_input *input, struct plan *plan, enum when when,
                            const char *template, struct arguments arguments);

/* The same for a tentative block. */
struct action *template_try(const struct rule_input *input, struct plan *plan, enum when when,
                            const char *template, struct arguments arguments);

/* The start of a redacted statement in ASCII that can end no comment or string. Free it. */
char *template_describe(const struct statement *statement);
