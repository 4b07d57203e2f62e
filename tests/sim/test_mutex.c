/* Waiting for the VACUUM mutex: reminders, limits, cancels, misses and retries. */
#include "tests/sim/conversation.h"

/* What the server runs for one VACUUM on PostgreSQL: a look at the locks, and the settings. */
#define ONE_ATTEMPT "DO SELECT VACUUM SELECT"

static struct link *start_holder(const char *version)
{
    enable_rules("vacuum,postpone");
    struct link *holder = connect_as("psql", version);

    holder->server.stalls_on = "vacuum";
    assert_exchange(holder, "vacuum s.busy", "");
    return holder;
}

static struct link *start_waiter(const char *version)
{
    struct link *waiter = connect_as("psql", version);

    assert_exchange(waiter, "vacuum s.t", "");
    return waiter;
}

TEST(a_waiter_is_reminded_every_30_seconds)
{
    struct link *holder = start_holder(POSTGRES);
    struct link *waiter = start_waiter(POSTGRES);

    for (unsigned reminders = 1; reminders <= 3; reminders++) {
        pass_seconds(29);
        assert_replies(waiter, "");
        pass_seconds(1);
        assert_replies(waiter, "notice");
        assert_int_equal(count_logged("vacuum_waiting", "holder_table=s.busy"), reminders);
    }
    assert_int_equal(count_logged("vacuum_waiting", " waited_ms=60000 "), 1);
    assert_ran(waiter, "");

    stop_stalling(holder);
    assert_replies(waiter, "VACUUM <I>");
    assert_int_equal(count_logged("vacuum_started", "waited_ms=90000"), 1);
}

TEST(a_waiter_on_redshift_is_kept_from_idling_out)
{
    start_holder(REDSHIFT);
    struct link *waiter = start_waiter(REDSHIFT);

    pass_seconds(41);
    assert_ran(waiter, "SELECT SELECT");
    assert_replies(waiter, "notice");
}

TEST(the_wait_limit_fails_the_statement_and_leaves_the_connection_usable)
{
    settings.vacuum_wait_limit_ms = 10000;
    start_holder(POSTGRES);
    struct link *waiter = start_waiter(POSTGRES);

    pass_seconds(9);
    assert_replies(waiter, "");
    pass_seconds(1);
    assert_replies(waiter, "55P03 <I>");
    assert_exchange(waiter, "select 1", "SELECT <I>");
    assert_ran(waiter, "SELECT");
}

TEST(a_cancel_goes_to_the_server_only_if_the_statement_is_there)
{
    struct link *holder = start_holder(POSTGRES);
    struct link *waiter = start_waiter(POSTGRES);

    assert_false(cancel(waiter));
    assert_replies(waiter, "57014 <I>");
    assert_true(cancel(holder));
}

TEST(the_mutex_is_held_until_the_server_of_a_dead_client_closes)
{
    struct link *holder = start_holder(POSTGRES);
    struct link *waiter = start_waiter(POSTGRES);

    disconnect(holder);
    assert_true(holder->session.server.saw_end);
    assert_replies(waiter, "");
    peer_end(&holder->session.server, false);
    settle();
    assert_replies(waiter, "VACUUM <I>");
}

TEST(a_waiter_whose_client_is_not_reading_is_passed_over)
{
    struct link *holder = start_holder(POSTGRES);
    struct link *stalled = start_waiter(POSTGRES);
    struct link *waiter = start_waiter(POSTGRES);

    peer_toggle_congestion(&stalled->session.client);
    stop_stalling(holder);
    assert_replies(waiter, "VACUUM <I>");
    assert_ran(stalled, "");
    peer_toggle_congestion(&stalled->session.client);
    settle();
    assert_replies(stalled, "VACUUM <I>");
}

/* Its VACUUM meets a lock, and the block that then waits for that lock does not return. */
static struct link *start_blocked(void)
{
    struct link *blocked = start_holder(POSTGRES);

    blocked->server.trouble =
        (struct trouble){.on = "vacuum s.busy", .times = 1, .sqlstate = "55P03"};
    blocked->server.stalls_on = "do";
    settle();
    assert_ran(blocked, "DO SELECT VACUUM! SELECT");
    return blocked;
}

TEST(a_vacuum_that_meets_a_lock_waits_outside_the_mutex_and_is_sent_again)
{
    struct link *blocked = start_blocked();
    struct link *other = connect_as("psql", POSTGRES);

    assert_exchange(other, "vacuum s.t", "VACUUM <I>");
    pass_seconds(30);
    assert_replies(blocked, "notice");

    stop_stalling(blocked);
    assert_replies(blocked, "VACUUM <I>");
    assert_ran(blocked, "DO " ONE_ATTEMPT);
    assert_int_equal(count_logged("vacuum_finished", "waited_ms=30000"), 1);
}

TEST(the_wait_for_the_table_is_sent_again_for_as_long_as_it_asks)
{
    struct link *blocked = start_blocked();

    blocked->server.trouble =
        (struct trouble){.on = "$ddlgate$", .times = 2, .notice = SQLSTATE_STILL_BLOCKED};
    stop_stalling(blocked);
    assert_replies(blocked, "VACUUM <I>");
    assert_ran(blocked, "DO DO DO " ONE_ATTEMPT);
}

TEST(a_cancel_between_two_waits_for_the_table_is_not_lost)
{
    struct link *blocked = start_blocked();

    blocked->server.trouble =
        (struct trouble){.on = "$ddlgate$", .times = 1000, .notice = SQLSTATE_STILL_BLOCKED};
    assert_true(cancel(blocked));
    stop_stalling(blocked);
    assert_replies(blocked, "57014 <I>");
    assert_ran(blocked, "DO");
}

TEST(a_vacuum_that_lost_work_to_a_lock_waits_as_long_for_the_next)
{
    struct link *holder = start_holder(POSTGRES);

    pass_seconds(20);
    holder->server.trouble =
        (struct trouble){.on = "vacuum s.busy", .times = 1, .sqlstate = "55P03"};
    stop_stalling(holder);
    assert_replies(holder, "VACUUM <I>");
    const struct buffer *sent = &holder->session.server.received;
    assert_non_null(memmem(sent->data, sent->length, "'20000'", strlen("'20000'")));
}

TEST(a_timeout_in_the_wait_for_the_table_is_the_clients)
{
    struct link *blocked = start_blocked();

    blocked->server.trouble = (struct trouble){.on = "$ddlgate$", .times = 1, .sqlstate = "55P03"};
    stop_stalling(blocked);
    assert_replies(blocked, "55P03 <I>");
    assert_ran(blocked, "DO!");
}

static struct link *start_refused(unsigned times)
{
    enable_rules("vacuum");
    struct link *link = connect_as("psql", REDSHIFT);

    link->server.trouble = (struct trouble){
        .on = "vacuum", .times = times, .sqlstate = "0A000", .message = "VACUUM is running"};
    assert_exchange(link, "vacuum s.t", "");
    return link;
}

TEST(a_vacuum_that_redshift_refuses_is_retried_after_pauses)
{
    struct link *link = start_refused(3);

    assert_ran(link, "VACUUM!");
    pass_seconds(3);
    assert_ran(link, "VACUUM! VACUUM! VACUUM");
    assert_replies(link, "VACUUM <I>");
    assert_int_equal(count_logged("vacuum_retry", ""), 3);
}

TEST(retries_end_at_the_wait_limit)
{
    settings.vacuum_wait_limit_ms = 10000;
    struct link *link = start_refused(1000);

    pass_seconds(10);
    assert_replies(link, "55P03 <I>");
}

TEST(retries_end_at_a_cancel)
{
    struct link *link = start_refused(1000);

    assert_false(cancel(link));
    assert_replies(link, "57014 <I>");
    pass_seconds(10);
    assert_ran(link, "VACUUM!");
}

TEST(a_drop_that_always_deadlocks_gives_the_client_the_last_error)
{
    enable_rules("drop-retry");
    struct link *dbt = connect_as("dbt", POSTGRES);

    dbt->server.trouble = (struct trouble){.on = "drop", .times = 1000, .sqlstate = "40P01"};
    assert_exchange(dbt, "drop table s.t__dbt_backup cascade", "");
    pass_seconds(20);
    assert_replies(dbt, "40P01 <I>");
    assert_int_equal(count_logged("drop_retry", ""), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_PROTOCOLS(a_waiter_is_reminded_every_30_seconds),
        IN_BOTH_PROTOCOLS(a_waiter_on_redshift_is_kept_from_idling_out),
        IN_BOTH_PROTOCOLS(the_wait_limit_fails_the_statement_and_leaves_the_connection_usable),
        IN_BOTH_PROTOCOLS(a_cancel_goes_to_the_server_only_if_the_statement_is_there),
        IN_BOTH_PROTOCOLS(the_mutex_is_held_until_the_server_of_a_dead_client_closes),
        IN_BOTH_PROTOCOLS(a_waiter_whose_client_is_not_reading_is_passed_over),
        IN_BOTH_PROTOCOLS(a_vacuum_that_meets_a_lock_waits_outside_the_mutex_and_is_sent_again),
        IN_BOTH_PROTOCOLS(the_wait_for_the_table_is_sent_again_for_as_long_as_it_asks),
        IN_BOTH_PROTOCOLS(a_cancel_between_two_waits_for_the_table_is_not_lost),
        IN_BOTH_PROTOCOLS(a_vacuum_that_lost_work_to_a_lock_waits_as_long_for_the_next),
        IN_BOTH_PROTOCOLS(a_timeout_in_the_wait_for_the_table_is_the_clients),
        IN_BOTH_PROTOCOLS(a_vacuum_that_redshift_refuses_is_retried_after_pauses),
        IN_BOTH_PROTOCOLS(retries_end_at_the_wait_limit),
        IN_BOTH_PROTOCOLS(retries_end_at_a_cancel),
        IN_BOTH_PROTOCOLS(a_drop_that_always_deadlocks_gives_the_client_the_last_error),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
