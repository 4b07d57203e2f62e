/* cmocka, with the headers that it needs before it. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "parser/script.h"

#define TEST(name) static void name([[maybe_unused]] void **state)

static inline struct script *parse_as(const char *sql, struct dialect dialect)
{
    return script_parse(slice_of(sql), &dialect,
                        (struct script_options){ALL_KINDS, ALL_KINDS, true});
}

static inline struct script *parse(const char *sql)
{
    return parse_as(sql, (struct dialect){});
}

/* Frees text. */
static inline void assert_owned_text(char *text, const char *expected)
{
    assert_string_equal(text, expected);
    free(text);
}
