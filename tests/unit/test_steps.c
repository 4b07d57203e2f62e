#include "tests/unit/unit.h"

#include "proxy/relay/parameters.h"
#include "proxy/relay/steps.h"

#define SQL                                                                                         \
    "select 'é', AAA; alter table x rename to x__dbt_backup; select BBB; vacuum s.\"é\"; select " \
    "CCC"

static struct script *script;
static struct steps steps;

static int plan(void **state)
{
    static const struct rule_settings settings;
    const struct situation dbt = {
        .settings = &settings, .dbt = true, .has_plpgsql = true, .can_owe = true};
    struct parameters parameters = {0};

    (void)state;
    parameters_init(&parameters);
    script = parse_as(SQL, parameters.dialect);
    steps = steps_plan(script, &dbt);
    return 0;
}

static int forget(void **state)
{
    (void)state;
    steps_free(&steps);
    script_unref(script);
    return 0;
}

/* As the server gives it: in characters, from 1. */
static size_t position_of(const char *text, const char *word)
{
    struct slice before = {text, (size_t)(strstr(text, word) - text)};

    return dialect_count_characters(&script->dialect, before) + 1;
}

TEST(ours_is_spliced_into_the_clients_own_bytes)
{
    char *expected = xformat("select 'é', AAA; %s; %s; alter table x rename to x__dbt_backup; "
                             "select BBB; " STAND_IN_SQL "; select CCC",
                             steps.items[0].plan.first[0], steps.items[0].plan.first[1]);

    assert_owned_text(steps_splice(&steps), expected);
    free(expected);
}

TEST(a_position_in_the_clients_text_is_where_the_client_put_it)
{
    static const char *const words[] = {"select", "AAA", "alter table x", "x__dbt_b", "BBB", "CCC"};
    char *spliced = steps_splice(&steps);

    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(steps_client_position(&steps, position_of(spliced, words[i])),
                         position_of(SQL, words[i]));
    free(spliced);
}

TEST(a_position_in_our_text_is_the_start_of_the_statement)
{
    size_t start = position_of(SQL, "alter");

    assert_int_equal(steps_client_position(&steps, start + 100), start);
}

TEST(counting_completions_tells_whose_statement_is_running)
{
    static const enum role roles[] = {ROLE_OTHER, ROLE_FIRST,    ROLE_FIRST, ROLE_CLAIMED,
                                      ROLE_OTHER, ROLE_STAND_IN, ROLE_OTHER};

    for (int attempt = 0; attempt < 2; attempt++) {
        for (size_t i = 0; i < COUNT_OF(roles); i++) {
            assert_int_equal(steps_role(&steps), roles[i]);
            assert_int_equal(steps_on_complete(&steps) != NULL,
                             roles[i] == ROLE_CLAIMED || roles[i] == ROLE_STAND_IN);
        }
        steps_rewind(&steps);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ours_is_spliced_into_the_clients_own_bytes),
        cmocka_unit_test(a_position_in_the_clients_text_is_where_the_client_put_it),
        cmocka_unit_test(a_position_in_our_text_is_the_start_of_the_statement),
        cmocka_unit_test(counting_completions_tells_whose_statement_is_running),
    };

    return cmocka_run_group_tests(tests, plan, forget);
}
