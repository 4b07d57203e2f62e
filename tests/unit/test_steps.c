#include "tests/unit/unit.h"

#include "proxy/relay/parameters.h"
#include "proxy/relay/splice.h"

#define RENAME "alter table x rename to x__dbt_backup"
#define SQL                                                                                        \
    "begin; select 'é', AAA; " RENAME "; select BBB; select 2; vacuum s.\"é\"; select CCC -- end"

static struct script *script;
static struct steps steps;

static int forget(void **state)
{
    (void)state;
    steps_free(&steps);
    script_unref(script);
    script = NULL;
    return 0;
}

/* With only the rules index and postpone, for dbt. Returns a letter for each step. */
static char *plan(const char *sql, bool proven)
{
    static const char letters[] = {[STEP_CLIENT] = 'c',
                                   [STEP_ACTION] = 'a',
                                   [STEP_GUARD] = 'g',
                                   [STEP_RECOVER] = 'r',
                                   [STEP_FILLER] = 'f'};
    struct rule_settings settings = {};
    struct parameters parameters = {};
    struct buffer text = {};

    for (unsigned i = 0; RULES[i]; i++) {
        if (strcmp(RULES[i]->name, "index") != 0 && strcmp(RULES[i]->name, "postpone") != 0)
            settings.disabled |= (rule_set)1 << i;
    }
    forget(NULL);
    parameters_init(&parameters);
    script = parse_as(sql, parameters.dialect);

    const struct session_facts facts = {.settings = &settings,
                                        .dialect = &script->dialect,
                                        .dbt = true,
                                        .runs_blocks = true,
                                        .can_resend = true,
                                        .can_defer = true};
    struct planner planner = {.facts = &facts};
    steps = steps_plan(&planner,
                       (struct steps_request){script->statements, script->count, .proven = proven});
    memory_free(&planner.memory);
    for (size_t i = 0; i < steps.count; i++)
        buffer_printf(&text, "%c%s", letters[steps.items[i].kind],
                      steps.items[i].is_last ? " " : "");
    return buffer_take(&text);
}

/* As the server gives it: in characters, from 1. */
static size_t position_of(const char *text, const char *word)
{
    struct slice before = {text, (size_t)(strstr(text, word) - text)};

    return dialect_count_characters(&script->dialect, before) + 1;
}

TEST(a_text_with_no_action_is_sent_byte_for_byte)
{
    static const char sql[] = " ; /* a */ begin ;; select 1; select 2 -- b\n; commit; -- c";

    assert_owned_text(plan(sql, false), "c c c ");
    assert_owned_text(splice_text(&steps), sql);
}

TEST(the_first_line_says_what_our_sql_is_for)
{
    static const char heading[] = "/* ddlgate (index) for: " RENAME " */\n";

    free(plan(SQL, true));
    char *spliced = splice_text(&steps);
    assert_memory_equal(spliced, heading, strlen(heading));
    free(spliced);
}

TEST(a_block_that_may_be_refused_stands_where_that_can_be_undone)
{
    assert_owned_text(plan(RENAME, false), "ac ");
    assert_true(steps.items[0].undoable);
    assert_owned_text(plan("begin; " RENAME, true), "c ac ");
    assert_owned_text(plan("begin; " RENAME, false), "c gagc ");
    assert_owned_text(plan("select 1; " RENAME, false), "afc ac ");
    assert_true(steps.items[0].undoable && !steps.items[3].undoable);
}

TEST(a_position_in_the_clients_text_is_where_the_client_put_it)
{
    static const char *const words[] = {"begin", "AAA", "BBB", "CCC", "-- end"};

    free(plan(SQL, true));
    char *spliced = splice_text(&steps);
    for (size_t i = 0; i < COUNT_OF(words); i++)
        assert_int_equal(splice_client_position(&steps, position_of(spliced, words[i])),
                         position_of(SQL, words[i]));
    assert_int_equal(splice_client_position(&steps, position_of(spliced, "DECLARE")),
                     position_of(SQL, "alter"));
    free(spliced);
}

TEST(counting_completions_tells_whose_statement_is_running)
{
    static const bool ends_step[] = {true, true, true, true, true, true, false, true, true, true};

    assert_owned_text(plan(SQL, true), "c c gagc c f c ");
    for (size_t i = 0; i < COUNT_OF(ends_step); i++)
        assert_int_equal(steps_on_complete(&steps), ends_step[i]);
    assert_null(steps_current(&steps));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_text_with_no_action_is_sent_byte_for_byte),
        cmocka_unit_test(the_first_line_says_what_our_sql_is_for),
        cmocka_unit_test(a_block_that_may_be_refused_stands_where_that_can_be_undone),
        cmocka_unit_test(a_position_in_the_clients_text_is_where_the_client_put_it),
        cmocka_unit_test(counting_completions_tells_whose_statement_is_running),
    };

    return cmocka_run_group_tests(tests, NULL, forget);
}
