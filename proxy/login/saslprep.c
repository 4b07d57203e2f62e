#include "proxy/login/saslprep.h"

#include "base/buffer.h"

#include <openssl/crypto.h>
#include <stdlib.h>
#include <stringprep.h>
#include <uninorm.h>
#include <unistr.h>

/* The most by which NFKC can lengthen UTF-8 (Unicode's report 36). */
#define NFKC_GROWTH 11

/* The tables of RFC 3454 come from libidn. Its own SASLprep would follow the RFC's order. */
#define NON_ASCII_SPACES stringprep_rfc3454_C_1_2
#define MAPPED_TO_NOTHING stringprep_rfc3454_B_1
#define RIGHT_TO_LEFT stringprep_rfc3454_D_1
#define LEFT_TO_RIGHT stringprep_rfc3454_D_2

static const Stringprep_table_element *const PROHIBITED[] = {
    stringprep_rfc3454_A_1, stringprep_rfc3454_C_2_1, stringprep_rfc3454_C_2_2,
    stringprep_rfc3454_C_3, stringprep_rfc3454_C_4,   stringprep_rfc3454_C_5,
    stringprep_rfc3454_C_6, stringprep_rfc3454_C_7,   stringprep_rfc3454_C_8,
    stringprep_rfc3454_C_9,
};

static bool is_in(const Stringprep_table_element *table, ucs4_t character)
{
    for (; (table->start || table->end) && table->start <= character; table++) {
        if (character == table->start || character <= table->end)
            return true;
    }
    return false;
}

static bool is_prohibited(ucs4_t character)
{
    for (size_t i = 0; i < COUNT_OF(PROHIBITED); i++) {
        if (is_in(PROHIBITED[i], character))
            return true;
    }
    return false;
}

/* out needs as much room as text. Returns the length written, or 0 if the text is refused. */
static size_t map_and_check(const uint8_t *text, uint8_t *out)
{
    bool has_left = false, has_right = false, starts_right = false, ends_right = false;
    size_t length = 0;

    for (ucs4_t character; (text = u8_next(&character, text));) {
        if (is_in(NON_ASCII_SPACES, character))
            character = ' ';
        else if (is_in(MAPPED_TO_NOTHING, character))
            continue;
        if (is_prohibited(character))
            return 0;
        ends_right = is_in(RIGHT_TO_LEFT, character);
        starts_right |= ends_right && !length;
        has_right |= ends_right;
        has_left |= is_in(LEFT_TO_RIGHT, character);
        length += (size_t)u8_uctomb(out + length, character, 4);
    }
    return has_right && (has_left || !starts_right || !ends_right) ? 0 : length;
}

char *saslprep(const char *password)
{
    const uint8_t *text = (const uint8_t *)password;
    size_t size = strlen(password);

    if (u8_check(text, size))
        return NULL;
    uint8_t *mapped = xalloc(size + 1);
    size_t length = map_and_check(text, mapped);
    /* With enough room the library never reallocates, which would leave a copy unwiped. */
    size_t room = length * NFKC_GROWTH;
    uint8_t *prepared =
        length ? must(u8_normalize(UNINORM_NFKC, mapped, length, xalloc(room + 1), &room)) : NULL;

    OPENSSL_cleanse(mapped, size);
    free(mapped);
    return (char *)prepared;
}
