/* Our steps travel with the client's batch, and so cost no round trip. */
#include "tests/sim/conversation.h"

#define RENAME "alter table s.x rename to x__dbt_backup"

/* The server reads what has reached it once, and the relay passes its replies on. */
static void make_one_round_trip(struct link *link, const char *sql)
{
    client_send_extended(&link->session.client, sql);
    world_settle(&link->session);
    server_serve(&link->server, &link->session.server);
    world_settle(&link->session);
}

static struct link *connect_with_index_rule(void)
{
    enable_rules("index");
    return connect_as("dbt", POSTGRES);
}

TEST(a_matched_statement_takes_one_round_trip)
{
    struct link *dbt = connect_with_index_rule();

    make_one_round_trip(dbt, RENAME);
    assert_replies(dbt, "ALTER <I>");
    assert_ran(dbt, "DO ALTER");
}

TEST(so_does_one_that_fails_inside_a_block)
{
    struct link *dbt = connect_with_index_rule();

    assert_exchange(dbt, "begin", "BEGIN <T>");
    dbt->server.trouble = (struct trouble){.on = "$ddlgate$", .times = 1, .sqlstate = "55P03"};
    make_one_round_trip(dbt, RENAME);
    assert_replies(dbt, "55P03 <E>");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SIMPLE_PROTOCOL(a_matched_statement_takes_one_round_trip),
        IN_SIMPLE_PROTOCOL(so_does_one_that_fails_inside_a_block),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
