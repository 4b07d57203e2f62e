/* When the server cannot run our DO blocks, the rules stand back and the client notices nothing. */
#include "tests/sim/conversation.h"

#define RENAME "alter table s.x rename to x__dbt_backup"
#define CONTRACT(name)                                                                             \
    "create table s." name "__dbt_tmp (a int, constraint " name "_pk primary key (a))"

static struct link *connect_failing_blocks(const char *version, const char *sqlstate)
{
    enable_rules("index,contract");
    struct link *dbt = connect_as("dbt", version);

    dbt->server.trouble = (struct trouble){.on = "$ddlgate$", .times = 1000, .sqlstate = sqlstate};
    settle();
    return dbt;
}

TEST(a_block_that_has_run_is_no_proof_for_a_later_message)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, NULL);

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_ran(dbt, "BEGIN SAVEPOINT DO RELEASE ALTER");
    dbt->server.trouble.sqlstate = "42501";
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_ran(dbt, "SAVEPOINT DO! ROLLBACK RELEASE ALTER");
}

TEST(a_refused_block_in_a_transaction_is_undone_and_logged_once)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, "42501");

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_ran(dbt, "BEGIN SAVEPOINT DO! ROLLBACK RELEASE ALTER");
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_ran(dbt, "ALTER");
    assert_int_equal(count_logged("rewrite_skipped", ""), 1);
}

TEST(under_autocommit_the_statement_is_sent_again_without_the_block)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, "42501");

    assert_exchange(dbt, RENAME, "ALTER <I>");
    assert_ran(dbt, "DO! ALTER");
}

TEST(the_clients_earlier_statements_are_not_run_twice)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, "42501");

    assert_exchange(dbt, "insert into s.log values (1); " RENAME, "INSERT ALTER <I>");
    assert_ran(dbt, "DO! INSERT ALTER");
}

TEST(a_table_named_transactions_is_like_any_other)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, "42501");

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, "select 1; " CONTRACT("transactions"), "SELECT CREATE <T>");
    assert_int_equal(count_logged("rewrite_skipped", ""), 1);
}

TEST(a_lock_timeout_in_a_block_is_the_clients_own)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, "55P03");

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, RENAME, "55P03 <E>");
    assert_int_equal(count_logged("rewrite_skipped", ""), 0);
}

TEST(a_change_of_role_makes_the_next_block_doubtful_again)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, NULL);

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_exchange(dbt, "set role other", "SET <T>");
    dbt->server.trouble.sqlstate = "42501";
    assert_exchange(dbt, RENAME, "ALTER <T>");
}

TEST(so_does_the_end_of_a_local_role)
{
    struct link *dbt = connect_failing_blocks(POSTGRES, NULL);

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, "set local role other", "SET <T>");
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_exchange(dbt, "commit", "COMMIT <I>");
    dbt->server.trouble.sqlstate = "42501";
    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, RENAME, "ALTER <T>");
}

TEST(a_cancel_between_two_attempts_at_a_commit_ends_the_transaction)
{
    enable_rules("analyze");
    struct link *dbt = connect_as("dbt", POSTGRES);

    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, "create table s.t ()", "CREATE <T>");
    dbt->server.trouble = (struct trouble){.on = "$ddlgate$", .times = 1, .sqlstate = "42501"};
    dbt->server.stalls_on = "savepoint";
    send_sql(dbt, "commit");
    assert_true(cancel(dbt));
    stop_stalling(dbt);
    assert_replies(dbt, "57014 <I>");
}

TEST(a_server_that_imitates_postgres_is_probed_before_any_transaction)
{
    struct link *dbt = connect_failing_blocks("13.14.0", "0A000");

    assert_ran(dbt, "DO!");
    assert_exchange(dbt, "begin", "BEGIN <T>");
    assert_exchange(dbt, RENAME, "ALTER <T>");
    assert_ran(dbt, "BEGIN ALTER");
    assert_int_equal(count_logged("rewrite_skipped", ""), 1);
}

TEST(an_imitation_that_passes_the_probe_gets_the_rules)
{
    struct link *dbt = connect_failing_blocks("13.14.0", NULL);

    assert_exchange(dbt, RENAME, "ALTER <I>");
    assert_ran(dbt, "DO DO ALTER");
}

TEST(an_imitation_is_sent_no_block_for_a_vacuum)
{
    enable_rules("vacuum");
    struct link *link = connect_as("psql", "13.14.0");

    link->server.trouble = (struct trouble){.on = "$ddlgate$", .times = 1000, .sqlstate = "0A000"};
    settle();
    assert_exchange(link, "vacuum s.t", "VACUUM <I>");
    assert_ran(link, "DO! VACUUM");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_PROTOCOLS(a_block_that_has_run_is_no_proof_for_a_later_message),
        IN_BOTH_PROTOCOLS(a_refused_block_in_a_transaction_is_undone_and_logged_once),
        IN_BOTH_PROTOCOLS(under_autocommit_the_statement_is_sent_again_without_the_block),
        IN_SIMPLE_PROTOCOL(the_clients_earlier_statements_are_not_run_twice),
        IN_SIMPLE_PROTOCOL(a_table_named_transactions_is_like_any_other),
        IN_BOTH_PROTOCOLS(a_lock_timeout_in_a_block_is_the_clients_own),
        IN_BOTH_PROTOCOLS(a_change_of_role_makes_the_next_block_doubtful_again),
        IN_BOTH_PROTOCOLS(so_does_the_end_of_a_local_role),
        IN_BOTH_PROTOCOLS(a_cancel_between_two_attempts_at_a_commit_ends_the_transaction),
        IN_BOTH_PROTOCOLS(a_server_that_imitates_postgres_is_probed_before_any_transaction),
        IN_BOTH_PROTOCOLS(an_imitation_that_passes_the_probe_gets_the_rules),
        IN_BOTH_PROTOCOLS(an_imitation_is_sent_no_block_for_a_vacuum),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
