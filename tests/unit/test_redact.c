#include "tests/unit/unit.h"

#include "parser/redact.h"

#define assert_shown(sql, expected) assert_owned_text(redact_text(sql), expected)

static void assert_hidden(const char *sql, struct dialect dialect)
{
    struct script *script = parse_as(sql, dialect);

    if (strstr(script->redacted, "secret"))
        fail_msg("%s is shown as %s", sql, script->redacted);
    script_unref(script);
}

TEST(each_kind_of_literal_becomes_a_question_mark)
{
    assert_shown("select 'a''b', E'c', U&'d', $$e$$, $x$f$x$", "select ?, ?, ?, ?, ?");
    assert_shown("select 1, 2.5e3, B'01', X'ff', $1", "select ?, ?, ?, ?, $1");
    assert_shown("select 'a'\n'b' as \"Name\"", "select ? as \"Name\"");
}

TEST(comments_and_line_breaks_go)
{
    assert_shown("/* a */ select\n\tx -- b\n from/* c */t", "select x from t");
}

TEST(a_stray_quote_does_not_turn_secrets_inside_out)
{
    static const char *const texts[] = {
        "select 'secret",
        "select $$secret",
        "select 1 /* secret",
        "select 'it's', 'secret'",
        "select 'a\\', ', secret --'",
        "alter role r password secret",
        "select 'éééééééééé secret', 'secret",
        "copy t from 's3://b' credentials 'key=secret'",
    };

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        assert_hidden(texts[i], (struct dialect){});
        assert_hidden(texts[i], (struct dialect){.redshift = true, .backslash_escapes = true});
    }
}

TEST(a_long_text_is_cut_short_even_within_a_literal)
{
    struct buffer sql = {};

    buffer_add_text(&sql, "select '");
    for (int i = 0; i < 5000; i++)
        buffer_add_text(&sql, "secret ");
    buffer_add_text(&sql, "'");
    assert_shown(sql.data, "select ...");
    buffer_free(&sql);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_literal_becomes_a_question_mark),
        cmocka_unit_test(comments_and_line_breaks_go),
        cmocka_unit_test(a_stray_quote_does_not_turn_secrets_inside_out),
        cmocka_unit_test(a_long_text_is_cut_short_even_within_a_literal),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
