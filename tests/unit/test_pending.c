/* Messages are written as their type bytes. */
#include "tests/unit/unit.h"

#include "base/budget.h"
#include "proxy/wire/pending.h"

static struct pending pending;

static int forget(void **state)
{
    (void)state;
    pending_free(&pending);
    return 0;
}

static void sends(enum owner owner, const char *types)
{
    for (; *types; types++)
        pending_push(&pending, (struct request){.type = *types, .owner = owner});
}

static void receives(enum owner owner, const char *types)
{
    for (; *types; types++)
        assert_int_equal(pending_on_reply(&pending, *types), owner);
}

/* The replies answer the requests, so that what follows goes to whoever asks next. */
static void assert_answers(const char *requests, const char *replies)
{
    sends(OWNER_CLIENT, requests);
    sends(OWNER_JOB, "Q");
    receives(OWNER_CLIENT, replies);
    receives(OWNER_JOB, "CZ");
    assert_int_equal(pending.count, 0);
}

TEST(each_request_ends_on_its_own_reply)
{
    assert_answers("Q", "TDDCNCZ");
    assert_answers("Q", "EZ");
    assert_answers("F", "VZ");
    assert_answers("PDHBDECS", "1tT2TDC3Z");
    assert_answers("PDBEEESS", "1tn2DsDsIZZ");
}

TEST(an_error_discards_all_up_to_the_next_sync)
{
    assert_answers("PBEQPBESPBES", "1EZ12CZ");
}

TEST(what_is_sent_after_an_error_is_discarded_until_a_sync)
{
    sends(OWNER_CLIENT, "PB");
    receives(OWNER_CLIENT, "E");
    sends(OWNER_CLIENT, "EQ");
    assert_int_equal(pending.count, 0);
    assert_answers("S", "Z");
}

TEST(what_the_server_says_unasked_is_the_clients)
{
    receives(OWNER_CLIENT, "NAS");
    sends(OWNER_JOB, "Q");
    receives(OWNER_CLIENT, "AS");
    receives(OWNER_JOB, "NCZ");
}

TEST(the_sync_that_libpq_sends_ahead_of_copy_data_is_not_answered)
{
    assert_answers("PBESddcS", "12GCZ");
    assert_answers("PBESdfS", "12GEZ");
    assert_answers("QdSHc", "GCZ");
}

TEST(the_end_of_a_copy_that_never_began_has_no_reply)
{
    assert_answers("Qddc", "EZ");
    assert_answers("c", "");
}

TEST(a_copy_awaits_data_until_the_client_ends_it)
{
    sends(OWNER_CLIENT, "Q");
    assert_false(pending_awaits_copy_data(&pending));
    receives(OWNER_CLIENT, "G");
    assert_true(pending_awaits_copy_data(&pending));
    sends(OWNER_CLIENT, "dc");
    assert_false(pending_awaits_copy_data(&pending));
}

TEST(order_is_kept_as_the_queue_wraps_and_grows)
{
    for (int i = 0; i < 1000; i++) {
        sends(i % 2 ? OWNER_JOB : OWNER_CLIENT, "S");
        if (i % 3 == 2)
            receives(i / 3 % 2 ? OWNER_JOB : OWNER_CLIENT, "Z");
    }
    assert_int_equal(pending.count, 667);
}

static void prepare(struct prepared_table *names, struct script *script)
{
    pending_push(&pending, (struct request){.type = 'P',
                                            .name = prepared_open(names, "name", true),
                                            .script = script_ref(script)});
    sends(OWNER_CLIENT, "S");
}

TEST(a_name_is_recorded_only_when_the_server_confirms_it)
{
    struct prepared_table names = {};
    struct script *script = parse("vacuum t");

    prepare(&names, script);
    receives(OWNER_CLIENT, "EZ");
    assert_null(names.table);

    prepare(&names, script);
    receives(OWNER_CLIENT, "1Z");
    assert_ptr_equal(names.table->script, script);

    prepare(&names, NULL);
    receives(OWNER_CLIENT, "EZ");
    assert_ptr_equal(names.table->script, script);

    prepared_forget_all(&names);
    script_unref(script);
    assert_int_equal(budget_used(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(each_request_ends_on_its_own_reply, forget),
        cmocka_unit_test_teardown(an_error_discards_all_up_to_the_next_sync, forget),
        cmocka_unit_test_teardown(what_is_sent_after_an_error_is_discarded_until_a_sync, forget),
        cmocka_unit_test_teardown(what_the_server_says_unasked_is_the_clients, forget),
        cmocka_unit_test_teardown(the_sync_that_libpq_sends_ahead_of_copy_data_is_not_answered,
                                  forget),
        cmocka_unit_test_teardown(the_end_of_a_copy_that_never_began_has_no_reply, forget),
        cmocka_unit_test_teardown(a_copy_awaits_data_until_the_client_ends_it, forget),
        cmocka_unit_test_teardown(order_is_kept_as_the_queue_wraps_and_grows, forget),
        cmocka_unit_test_teardown(a_name_is_recorded_only_when_the_server_confirms_it, forget),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
