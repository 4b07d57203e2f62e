#include "tests/unit/unit.h"

#include "proxy/config/endpoint.h"

static struct endpoint endpoint;

static const struct endpoint *parsed(const char *text)
{
    assert_null(endpoint_parse(&endpoint, text, "5432"));
    return &endpoint;
}

TEST(hosts_and_ports_are_read_as_people_paste_them)
{
    assert_string_equal(parsed("db")->text, "db:5432");
    assert_string_equal(parsed("db.example:5439/dev")->text, "db.example:5439");
    assert_string_equal(parsed("::1")->text, "[::1]:5432");
    assert_string_equal(parsed("[::1]:7")->text, "[::1]:7");
    assert_string_equal(parsed("jdbc:redshift://db:5439/dev;ssl=true")->text, "db:5439");
    assert_string_equal(parsed("postgresql://me:p@ss@db/dev?sslmode=require")->text, "db:5432");
}

TEST(what_is_not_an_endpoint_is_refused)
{
    static const char *const texts[] = {"",     ":5432",  "db:",  "db:65536", "db:-1",
                                        "db:x", "[::1]x", "[::1", "a:b:c",    "a b"};
    char *long_name = xformat("%0300d", 0);

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        if (!endpoint_parse(&endpoint, texts[i], "5432"))
            fail_msg("accepted %s", texts[i]);
    }
    assert_non_null(endpoint_parse(&endpoint, long_name, "5432"));
    assert_non_null(endpoint_parse(&endpoint, "db", NULL));
    free(long_name);
}

TEST(only_this_machine_is_loopback)
{
    assert_true(endpoint_is_loopback(parsed("127.9.9.9")));
    assert_true(endpoint_is_loopback(parsed("::1")));
    assert_true(endpoint_is_loopback(parsed("LocalHost")));
    assert_false(endpoint_is_loopback(parsed("0.0.0.0")));
    assert_false(endpoint_is_loopback(parsed("127.0.0.1.example")));
    assert_false(endpoint_is_loopback(parsed("localhost.example")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_and_ports_are_read_as_people_paste_them),
        cmocka_unit_test(what_is_not_an_endpoint_is_refused),
        cmocka_unit_test(only_this_machine_is_loopback),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
