#include "tests/unit/unit.h"

#include "rules/owed.h"

#include <ctype.h>

#define RENAME "alter table s.x rename to x__dbt_backup"
#define DROP "drop table s.x__dbt_backup cascade"
#define WRITE "insert into s.x select * from x__dbt_tmp123"

static struct rule_settings settings;
static struct situation situation;
static struct dialect dialect;
static struct plan plan;

static int as_idle_dbt(void **state)
{
    (void)state;
    settings = (struct rule_settings){0};
    dialect = (struct dialect){0};
    situation = (struct situation){.settings = &settings,
                                   .dbt = true,
                                   .has_plpgsql = true,
                                   .can_owe = true,
                                   .can_linger = true};
    return 0;
}

/* Plans the first statement of a known kind, and returns the rules that claimed it. */
static char *claimants(const char *sql)
{
    struct script *script = parse_as(sql, dialect);
    struct buffer names = {0};

    assert_true(script->count);
    plan_free(&plan);
    plan = rules_plan(script, script->statements, &situation);
    for (size_t i = 0; i < plan.rule_count; i++)
        buffer_printf(&names, "%s%s", i ? " " : "", plan.rules[i]);
    script_unref(script);
    return buffer_take(&names);
}

#define assert_claimed(sql, rules) assert_owned_text(claimants(sql), rules)

TEST(only_the_index_rule_and_the_mutex_apply_to_other_clients)
{
    situation.dbt = false;
    settings.vacuum_incremental = settings.vacuum_in_background = true;
    assert_claimed(RENAME, "index");
    assert_claimed("vacuum s.x", "vacuum");
    assert_claimed("commit; vacuum s.x", "");
    assert_claimed(DROP, "");
    assert_claimed(WRITE, "");
    assert_claimed("create table x__dbt_tmp (a int constraint k primary key)", "");
}

TEST(the_audit_looks_before_the_indexes_go)
{
    assert_claimed(RENAME, "audit index");
    assert_int_equal(plan.first_count, 2);
    assert_int_equal(plan.debt.due, DUE_AT_DISCONNECT);
    assert_false(plan.debt.promised);
}

TEST(redshift_is_sent_no_do_block)
{
    dialect.redshift = true;
    assert_claimed(RENAME, "");
    assert_claimed(DROP, "");
    assert_claimed("vacuum s.x", "vacuum");
}

TEST(a_role_without_plpgsql_is_sent_no_do_block)
{
    situation.has_plpgsql = false;
    assert_claimed(RENAME, "");
    assert_true(plan.lacks_plpgsql);
}

TEST(a_disabled_rule_leaves_the_others)
{
    for (unsigned i = 0; RULES[i]; i++)
        settings.disabled |= (unsigned)(strcmp(RULES[i]->name, "index") == 0) << i;
    assert_claimed(RENAME, "audit");
}

TEST(names_reach_our_sql_only_as_data)
{
    assert_claimed("alter table \"é'; $$ boom\" rename to x__dbt_backup", "audit index");
    for (size_t i = 0; i < plan.first_count; i++) {
        assert_null(strstr(plan.first[i], "boom"));
        for (const char *at = plan.first[i]; *at; at++)
            assert_true(isascii(*at));
    }
}

TEST(a_vacuum_in_a_transaction_is_owed_and_never_waits)
{
    situation.in_transaction = true;
    assert_claimed("/* hook */ vacuum full s.x -- now", "postpone");
    assert_false(plan.takes_mutex);
    assert_string_equal(plan.answer, "VACUUM");
    assert_string_equal(plan.debt.sql, "vacuum full s.x");
    assert_int_equal(plan.debt.due, DUE_AT_TRANSACTION_END);
    assert_true(plan.debt.promised);
}

TEST(a_vacuum_that_may_mean_another_table_later_is_not_owed)
{
    situation.in_transaction = true;
    assert_claimed("vacuum", "");
    assert_claimed("vacuum x", "");
    assert_claimed("vacuum s.x, y", "");
    assert_claimed("vacuum pg_temp.x", "");
}

TEST(a_background_vacuum_waits_as_usual_when_there_is_no_room)
{
    settings.vacuum_in_background = true;
    assert_claimed("vacuum s.x", "postpone");
    assert_int_equal(plan.debt.due, DUE_AT_DISCONNECT);
    situation.can_linger = false;
    assert_claimed("vacuum s.x", "vacuum");
    assert_true(plan.takes_mutex);
}

TEST(incremental_models_are_vacuumed_if_asked_but_snapshots_are_not)
{
    assert_claimed(WRITE, "");
    settings.vacuum_incremental = true;
    assert_claimed(WRITE, "incremental");
    assert_string_equal(plan.debt.sql, "VACUUM s.x");
    situation.node = "snapshot.shop.x";
    assert_claimed(WRITE, "");
}

TEST(a_drop_is_retried_only_on_deadlock_and_only_when_alone)
{
    assert_claimed(DROP, "cascade drop-retry");
    assert_true(plan.retry->wanted("40P01", ""));
    assert_false(plan.retry->wanted("42501", ""));
    assert_claimed("select 1; " DROP, "cascade");
}

TEST(a_vacuum_is_retried_on_both_of_redshifts_texts)
{
    assert_claimed("vacuum x", "vacuum");
    assert_true(plan.retry->wanted("0A000", "VACUUM is running"));
    assert_true(plan.retry->wanted("XX000", "VACUUM cannot be run concurrently with another"));
    assert_false(plan.retry->wanted("42P01", "relation \"VACUUM is running\" does not exist"));
}

TEST(retry_delays_double_up_to_the_longest)
{
    const struct retry retry = {.first_delay_ms = 100, .longest_delay_ms = 1000};

    for (uint32_t random = 0; random < 2000; random++) {
        assert_in_range(retry_delay_ms(&retry, 0, random), 50, 100);
        assert_in_range(retry_delay_ms(&retry, 2, random), 200, 400);
        assert_in_range(retry_delay_ms(&retry, 1000, random), 500, 1000);
    }
}

TEST(a_failed_debt_is_not_worded_as_a_passing_fault)
{
    char *text = owed_failure_text("vacuum s.x", "schema \"s\" does not exist");

    assert_non_null(strstr(text, "the commit stood"));
    assert_null(strstr(text, "does not exist"));
    free(text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_the_index_rule_and_the_mutex_apply_to_other_clients,
                               as_idle_dbt),
        cmocka_unit_test_setup(the_audit_looks_before_the_indexes_go, as_idle_dbt),
        cmocka_unit_test_setup(redshift_is_sent_no_do_block, as_idle_dbt),
        cmocka_unit_test_setup(a_role_without_plpgsql_is_sent_no_do_block, as_idle_dbt),
        cmocka_unit_test_setup(a_disabled_rule_leaves_the_others, as_idle_dbt),
        cmocka_unit_test_setup(names_reach_our_sql_only_as_data, as_idle_dbt),
        cmocka_unit_test_setup(a_vacuum_in_a_transaction_is_owed_and_never_waits, as_idle_dbt),
        cmocka_unit_test_setup(a_vacuum_that_may_mean_another_table_later_is_not_owed, as_idle_dbt),
        cmocka_unit_test_setup(a_background_vacuum_waits_as_usual_when_there_is_no_room,
                               as_idle_dbt),
        cmocka_unit_test_setup(incremental_models_are_vacuumed_if_asked_but_snapshots_are_not,
                               as_idle_dbt),
        cmocka_unit_test_setup(a_drop_is_retried_only_on_deadlock_and_only_when_alone, as_idle_dbt),
        cmocka_unit_test_setup(a_vacuum_is_retried_on_both_of_redshifts_texts, as_idle_dbt),
        cmocka_unit_test_setup(retry_delays_double_up_to_the_longest, as_idle_dbt),
        cmocka_unit_test_setup(a_failed_debt_is_not_worded_as_a_passing_fault, as_idle_dbt),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
