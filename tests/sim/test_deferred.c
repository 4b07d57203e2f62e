/* What hangs on a transaction's fate: deferred statements and reports, savepoints included. */
#include "tests/sim/conversation.h"

#define DROP "drop table s.x__dbt_backup cascade"
#define FOUR_COMMENTS "/**//**//**//**/"
#define OF_MODEL(name) "/* {\"app\": \"dbt\", \"node_id\": \"model.p." name "\"} */ "

/* Redshift is sent no SQL of ours around a VACUUM, which keeps the histories short. */
static struct link *begin_on(const char *version)
{
    enable_rules("vacuum,postpone,incremental,cascade");
    struct link *dbt = connect_as("dbt", version);

    dbt->server.trouble = (struct trouble){
        .on = "inventory",
        .times = 1000,
        .report = "{\"event\": \"view_not_kept\", \"when\": \"commit\", \"name\": \"s.v\"}",
    };
    assert_exchange(dbt, "begin", "BEGIN <T>");
    return dbt;
}

TEST(a_deferred_vacuum_runs_between_the_commit_and_its_ready_for_query)
{
    struct link *dbt = begin_on(REDSHIFT);

    assert_exchange(dbt, "vacuum s.t", "VACUUM <T>");
    dbt->server.stalls_on = "vacuum";
    assert_exchange(dbt, "commit", "COMMIT");
    stop_stalling(dbt);
    assert_replies(dbt, "<I>");
}

TEST(a_vacuum_with_an_unclosed_list_is_left_to_the_server)
{
    struct link *dbt = begin_on(POSTGRES);

    assert_exchange(dbt,
                    "vacuum s.t (a; /**/" FOUR_COMMENTS FOUR_COMMENTS FOUR_COMMENTS FOUR_COMMENTS,
                    "42601 <E>");
    assert_exchange(dbt, "commit", "ROLLBACK <I>");
    assert_int_equal(count_logged("vacuum_owed", ""), 0);
}

TEST(a_deferred_vacuum_that_fails_is_named_in_the_log)
{
    struct link *dbt = begin_on(POSTGRES);

    dbt->server.trouble = (struct trouble){.on = "s.t (a)", .times = 1, .sqlstate = "42703"};
    assert_exchange(dbt, "vacuum s.t (a)", "VACUUM <T>");
    assert_exchange(dbt, "commit", "COMMIT 42703 <I>");
    assert_int_equal(count_logged("vacuum_failed", "vacuum s.t (a)"), 1);
}

TEST(a_deferred_vacuum_goes_through_the_rules_like_any_other)
{
    struct link *dbt = begin_on(POSTGRES);

    assert_exchange(dbt, "vacuum s.t", "VACUUM <T>");
    free(take_history(dbt));
    assert_exchange(dbt, "commit", "COMMIT <I>");
    assert_ran(dbt, "COMMIT DO SELECT VACUUM SELECT");
}

TEST(a_full_rollback_is_not_taken_for_one_to_a_savepoint)
{
    struct link *dbt = begin_on(REDSHIFT);

    assert_exchange(dbt, "savepoint a", "SAVEPOINT <T>");
    assert_exchange(dbt, "vacuum s.u", "VACUUM <T>");
    assert_exchange(dbt, "select 1/0", "22012 <E>");
    assert_exchange(dbt, "rollback; begin", "ROLLBACK BEGIN <T>");
    assert_exchange(dbt, "commit", "COMMIT <I>");
    assert_ran(dbt, "BEGIN SAVEPOINT SELECT! ROLLBACK BEGIN COMMIT");
    assert_int_equal(count_logged("vacuum_dropped", ""), 1);
}

TEST(a_chained_rollback_ends_the_failed_transaction)
{
    struct link *dbt = begin_on(REDSHIFT);

    assert_exchange(dbt, "savepoint a", "SAVEPOINT <T>");
    assert_exchange(dbt, "vacuum s.u", "VACUUM <T>");
    assert_exchange(dbt, "select 1/0", "22012 <E>");
    assert_exchange(dbt, "rollback and chain", "ROLLBACK <T>");
    assert_exchange(dbt, "commit", "COMMIT <I>");
    assert_int_equal(count_logged("vacuum_dropped", ""), 1);
    assert_int_equal(count_logged("vacuum_started", ""), 0);
}

/* Runs the statements, which end with NULL, and commits. Returns how many losses that logged. */
static unsigned losses_after(struct link *dbt, const char *const statements[])
{
    unsigned before = count_logged("view_not_kept", "s.v");

    for (; *statements; statements++)
        send_sql(dbt, *statements);
    assert_int_equal(count_logged("view_not_kept", "s.v"), before);
    send_sql(dbt, "commit");
    send_sql(dbt, "begin");
    return count_logged("view_not_kept", "s.v") - before;
}

#define assert_losses(dbt, count, ...)                                                             \
    assert_int_equal(losses_after(dbt, (const char *const[]){__VA_ARGS__, NULL}), count)

TEST(a_report_is_logged_only_if_its_statement_is_committed)
{
    struct link *dbt = begin_on(POSTGRES);

    assert_losses(dbt, 1, DROP);
    assert_losses(dbt, 0, DROP, "select 1/0");
    assert_losses(dbt, 0, "savepoint a", DROP, "rollback to a");
    assert_losses(dbt, 1, DROP, "savepoint a", "select 1/0", "rollback to a");
    assert_losses(dbt, 1, "savepoint a", DROP, "release a");
    assert_losses(dbt, 0, "savepoint a", "savepoint b", DROP, "release b", "rollback to a");
    assert_losses(dbt, 1, "savepoint a", DROP, "savepoint a", DROP, "rollback to a");
    assert_losses(dbt, 0, "savepoint a", DROP, "savepoint a", "release a", "rollback to a");
    assert_losses(dbt, 1, DROP, "savepoint a", DROP, "rollback to a", DROP, "rollback to a");
    assert_losses(dbt, 0, "savepoint \"A\"", DROP, "savepoint A", "rollback to \"A\"");
}

TEST(savepoints_are_followed_within_one_message)
{
    struct link *dbt = begin_on(POSTGRES);

    assert_losses(dbt, 0, "savepoint a; " DROP "; rollback to a");
    assert_losses(dbt, 1, DROP "; savepoint a; select 1/0", "rollback to a; select 1");
    assert_losses(dbt, 0, "savepoint a; " DROP "; select 1/0", "rollback; begin");
}

TEST(an_incremental_write_that_is_undone_is_not_vacuumed)
{
    settings.rules.vacuum_incremental = true;
    struct link *dbt = begin_on(REDSHIFT);

    send_sql(dbt, "insert into s.kept select * from kept__dbt_tmp1");
    send_sql(dbt, "savepoint a");
    send_sql(dbt, "insert into s.undone select * from undone__dbt_tmp1");
    send_sql(dbt, "rollback to a");
    send_sql(dbt, "commit");
    assert_int_equal(count_logged("vacuum_started", ""), 0);
    disconnect(dbt);
    assert_int_equal(count_logged("vacuum_finished", "s.kept"), 1);
    assert_int_equal(count_logged("vacuum_finished", ""), 1);
}

TEST(a_prepared_statement_is_credited_to_the_model_that_prepared_it)
{
    enable_rules("vacuum");
    struct link *dbt = connect_as("dbt", REDSHIFT);

    client_send_parse(&dbt->session.client, "s1", OF_MODEL("a") "vacuum s.a");
    peer_send_message(&dbt->session.client, 'S', BYTES(""));
    send_sql(dbt, OF_MODEL("b") "select 1");
    client_send_run(&dbt->session.client, "s1");
    settle();
    assert_int_equal(count_logged("vacuum_finished", "node=model.p.a"), 1);
}

TEST(a_deferred_statement_keeps_its_model_and_leaves_the_connections)
{
    struct link *dbt = begin_on(REDSHIFT);

    send_sql(dbt, OF_MODEL("a") "vacuum s.a");
    send_sql(dbt, OF_MODEL("b") "commit");
    send_sql(dbt, "vacuum s.b");
    assert_int_equal(count_logged("vacuum_finished", "node=model.p.a"), 1);
    assert_int_equal(count_logged("vacuum_finished", "node=model.p.b"), 1);
}

TEST(a_lock_keeps_its_model_while_the_next_models_text_arrives)
{
    enable_rules("vacuum");
    struct link *dbt = connect_as("dbt", REDSHIFT);

    dbt->server.stalls_on = "vacuum";
    send_sql(dbt, OF_MODEL("a") "vacuum s.a");
    send_sql(dbt, OF_MODEL("b") "select 1");
    stop_stalling(dbt);
    assert_replies(dbt, "VACUUM <I> SELECT <I>");
    assert_int_equal(count_logged("vacuum_finished", "node=model.p.a"), 1);
}

static struct link *commit_swap_with_vacuum(void)
{
    struct link *dbt = begin_on(REDSHIFT);

    send_sql(dbt, "create table s.x__dbt_tmp as select 1");
    send_sql(dbt, "alter table s.x rename to x__dbt_backup");
    send_sql(dbt, "alter table s.x__dbt_tmp rename to x");
    send_sql(dbt, "vacuum s.x");
    take_replies(dbt);
    assert_exchange(dbt, "commit", "COMMIT <I>");
    assert_int_equal(count_logged("vacuum_started", ""), 0);
    free(take_history(dbt));
    return dbt;
}

TEST(the_backup_is_dropped_before_the_vacuum_whose_failure_dbt_still_hears_of)
{
    struct link *dbt = commit_swap_with_vacuum();

    dbt->server.trouble = (struct trouble){.on = "vacuum", .times = 1, .sqlstate = "53100"};
    assert_exchange(dbt, DROP, "DROP 53100 <I>");
    assert_ran(dbt, "DROP VACUUM!");
}

TEST(the_vacuum_still_runs_if_the_backup_is_never_dropped)
{
    struct link *dbt = commit_swap_with_vacuum();

    disconnect(dbt);
    assert_ran(dbt, "VACUUM");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_PROTOCOLS(a_deferred_vacuum_runs_between_the_commit_and_its_ready_for_query),
        IN_SIMPLE_PROTOCOL(a_vacuum_with_an_unclosed_list_is_left_to_the_server),
        IN_BOTH_PROTOCOLS(a_deferred_vacuum_that_fails_is_named_in_the_log),
        IN_BOTH_PROTOCOLS(a_deferred_vacuum_goes_through_the_rules_like_any_other),
        IN_SIMPLE_PROTOCOL(a_full_rollback_is_not_taken_for_one_to_a_savepoint),
        IN_BOTH_PROTOCOLS(a_chained_rollback_ends_the_failed_transaction),
        IN_BOTH_PROTOCOLS(a_report_is_logged_only_if_its_statement_is_committed),
        IN_SIMPLE_PROTOCOL(savepoints_are_followed_within_one_message),
        IN_BOTH_PROTOCOLS(an_incremental_write_that_is_undone_is_not_vacuumed),
        IN_SIMPLE_PROTOCOL(a_prepared_statement_is_credited_to_the_model_that_prepared_it),
        IN_BOTH_PROTOCOLS(a_deferred_statement_keeps_its_model_and_leaves_the_connections),
        IN_BOTH_PROTOCOLS(a_lock_keeps_its_model_while_the_next_models_text_arrives),
        IN_BOTH_PROTOCOLS(the_backup_is_dropped_before_the_vacuum_whose_failure_dbt_still_hears_of),
        IN_BOTH_PROTOCOLS(the_vacuum_still_runs_if_the_backup_is_never_dropped),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
