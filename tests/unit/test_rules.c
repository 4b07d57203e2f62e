#include "tests/unit/unit.h"

#include "rules/engine/dbt.h"
#include "rules/engine/planner.h"

#include <ctype.h>

#define RENAME "alter table s.x rename to x__dbt_backup"
#define DROP "drop table s.x__dbt_backup cascade"
#define WRITE "insert into s.x select * from x__dbt_tmp123"

static struct rule_settings settings;
static struct dialect dialect;
static struct session_facts facts;
static struct planner planner;
static struct script *script;
static struct planned planned;
static const struct plan *const plan = &planned.plan;

static void disable(const char *name)
{
    for (unsigned i = 0; RULES[i]; i++)
        settings.disabled |= (rule_set)(strcmp(RULES[i]->name, name) == 0) << i;
}

/* The rules for overlapping jobs act on most statements, and have tests of their own. */
static int as_idle_dbt(void **state)
{
    (void)state;
    settings = (struct rule_settings){};
    disable("model-lock");
    disable("catalog-races");
    dialect = (struct dialect){};
    facts = (struct session_facts){.settings = &settings,
                                   .dialect = &dialect,
                                   .dbt = true,
                                   .runs_blocks = true,
                                   .can_resend = true,
                                   .can_clean_up = true,
                                   .can_defer = true,
                                   .can_linger = true};
    memory_free(&planner.memory);
    planner = (struct planner){.facts = &facts};
    return 0;
}

/* Plans each statement of the text, and returns the rules that acted on the last. */
static char *matching_rules(const char *sql)
{
    struct buffer names = {};

    script_unref(script);
    script = parse_as(sql, dialect);
    assert_true(script->count);
    for (size_t i = 0; i < script->count; i++) {
        planned_free(&planned);
        planned = planner_plan(&planner, &script->statements[i], i + 1 == script->count, 0);
    }
    for (unsigned i = 0; RULES[i]; i++) {
        if (plan->rules >> i & 1)
            buffer_printf(&names, "%s%s", names.length ? " " : "", RULES[i]->name);
    }
    return buffer_take(&names);
}

#define assert_rules(sql, rules) assert_owned_text(matching_rules(sql), rules)

TEST(only_the_index_rule_and_the_mutex_apply_to_other_clients)
{
    facts.dbt = false;
    settings.vacuum_incremental = settings.vacuum_in_background = true;
    assert_rules(RENAME, "index");
    assert_rules("vacuum s.x", "vacuum");
    assert_rules("commit; vacuum s.x", "");
    assert_rules(DROP, "");
    assert_rules(WRITE, "");
    assert_rules("create table x__dbt_tmp (a int constraint k primary key)", "");
}

TEST(the_audit_looks_before_the_indexes_go)
{
    assert_rules(RENAME, "audit swap-lock keep-views keep-policies index");
    assert_string_equal(RULES[plan_find(plan, WHEN_EARLY)->rule]->name, "audit");
    assert_string_equal(RULES[plan_find(plan, WHEN_BEFORE)->rule]->name, "swap-lock");
}

TEST(redshift_is_sent_no_do_block)
{
    dialect.redshift = true;
    assert_rules(RENAME, "");
    assert_rules(DROP, "");
    assert_rules("vacuum s.x", "vacuum");
}

TEST(a_role_without_plpgsql_is_sent_no_do_block)
{
    facts.runs_blocks = false;
    assert_rules(RENAME, "");
}

TEST(a_second_rules_deferred_statement_and_retry_join_the_firsts)
{
    static const struct retry retries[2];
    struct plan shared = {};

    for (size_t i = 0; i < COUNT_OF(retries); i++) {
        plan_add(&shared, WHEN_CLIENT_LEAVES, xformat("SELECT %zu", i), 0);
        plan_add_retry(&shared, &retries[i]);
    }
    assert_string_equal(shared.actions[0].sql, "SELECT 0");
    assert_string_equal(shared.actions[1].sql, "SELECT 1");
    assert_ptr_equal(shared.retries[0], &retries[0]);
    assert_ptr_equal(shared.retries[1], &retries[1]);
    plan_free(&shared);
}

TEST(a_disabled_rule_leaves_the_others)
{
    disable("index");
    assert_rules(RENAME, "audit swap-lock keep-views keep-policies");
}

TEST(names_reach_our_sql_only_as_data)
{
    assert_rules("alter table \"é'; $$ boom\" rename to x__dbt_backup",
                 "audit swap-lock keep-views keep-policies index");
    for (size_t i = 0; i < plan->count; i++) {
        assert_null(strstr(plan->actions[i].sql, "boom"));
        for (const char *at = plan->actions[i].sql; *at; at++)
            assert_true(isascii(*at));
    }
}

TEST(a_vacuum_in_a_transaction_is_deferred_and_never_waits)
{
    planner.in_block = true;
    assert_rules("/* hook */ vacuum full s.x -- now", "postpone");
    assert_null(plan->lock.label);
    assert_string_equal(plan->tag, "VACUUM");
    const struct action *later = plan_find(plan, WHEN_TRANSACTION_ENDS);
    assert_owned_text(statement_text(later->subject), "vacuum full s.x");
    assert_true(later->flags & ACTION_ACKNOWLEDGED);
}

TEST(a_vacuum_that_may_mean_another_table_later_is_not_deferred)
{
    planner.in_block = true;
    assert_rules("vacuum", "");
    assert_rules("vacuum x", "");
    assert_rules("vacuum s.x, y", "");
    assert_rules("vacuum pg_temp.x", "");
}

TEST(a_background_vacuum_waits_as_usual_when_there_is_no_room)
{
    settings.vacuum_in_background = true;
    assert_rules("vacuum s.x", "postpone");
    assert_non_null(plan_find(plan, WHEN_CLIENT_LEAVES));
    facts.can_linger = false;
    assert_rules("vacuum s.x", "vacuum");
    assert_string_equal(plan->lock.label, "s.x");
}

TEST(incremental_models_are_vacuumed_if_asked_but_snapshots_are_not)
{
    assert_rules(WRITE, "");
    settings.vacuum_incremental = true;
    assert_rules(WRITE, "incremental");
    assert_string_equal(plan_find(plan, WHEN_CLIENT_LEAVES)->sql, "VACUUM s.x");
    facts.node = "snapshot.shop.x";
    assert_rules(WRITE, "");
}

TEST(a_drop_is_retried_only_on_deadlock_and_only_when_alone)
{
    assert_rules(DROP, "swap-lock cascade drop-retry");
    assert_true(plan->retries[0]->wanted("40P01", ""));
    assert_false(plan->retries[0]->wanted("42501", ""));
    assert_rules("select 1; " DROP, "cascade");
}

TEST(a_vacuum_is_retried_on_both_of_redshifts_texts)
{
    assert_rules("vacuum x", "vacuum");
    assert_true(plan->retries[0]->wanted("0A000", "VACUUM is running"));
    assert_true(
        plan->retries[0]->wanted("XX000", "VACUUM cannot be run concurrently with another"));
    assert_false(
        plan->retries[0]->wanted("42P01", "relation \"VACUUM is running\" does not exist"));
}

TEST(staging_names_are_known_for_every_batch_size)
{
    static const char *const staging[] = {
        "x__dbt_tmp134501123456", "x__dbt_tmp_2024134501123456", "x__dbt_tmp_202401134501123456",
        "x__dbt_tmp_20240131134501123456", "x__dbt_tmp_20240131T23134501123456"};

    for (size_t i = 0; i < COUNT_OF(staging); i++)
        assert_true(dbt_is_staging(staging[i]));
    assert_false(dbt_is_staging("x__dbt_tmp") || dbt_is_staging("x__dbt_tmp_t") ||
                 dbt_is_staging("x_20240131T23"));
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

TEST(a_failed_vacuum_is_not_worded_as_a_passing_fault)
{
    assert_rules("begin; vacuum s.x", "postpone");
    char *text = plan_find(plan, WHEN_TRANSACTION_ENDS)
                     ->deferred->failure_text("vacuum s.x", "schema \"s\" does not exist");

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
        cmocka_unit_test(a_second_rules_deferred_statement_and_retry_join_the_firsts),
        cmocka_unit_test_setup(a_disabled_rule_leaves_the_others, as_idle_dbt),
        cmocka_unit_test_setup(names_reach_our_sql_only_as_data, as_idle_dbt),
        cmocka_unit_test_setup(a_vacuum_in_a_transaction_is_deferred_and_never_waits, as_idle_dbt),
        cmocka_unit_test_setup(a_vacuum_that_may_mean_another_table_later_is_not_deferred,
                               as_idle_dbt),
        cmocka_unit_test_setup(a_background_vacuum_waits_as_usual_when_there_is_no_room,
                               as_idle_dbt),
        cmocka_unit_test_setup(incremental_models_are_vacuumed_if_asked_but_snapshots_are_not,
                               as_idle_dbt),
        cmocka_unit_test_setup(a_drop_is_retried_only_on_deadlock_and_only_when_alone, as_idle_dbt),
        cmocka_unit_test_setup(a_vacuum_is_retried_on_both_of_redshifts_texts, as_idle_dbt),
        cmocka_unit_test_setup(staging_names_are_known_for_every_batch_size, as_idle_dbt),
        cmocka_unit_test_setup(retry_delays_double_up_to_the_longest, as_idle_dbt),
        cmocka_unit_test_setup(a_failed_vacuum_is_not_worded_as_a_passing_fault, as_idle_dbt),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
