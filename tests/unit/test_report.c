/*
 * The report, made from events at times of the test's choosing. With DDLGATE_SAMPLE_DIRECTORY set,
 * the pages of the sample runs are written there, to be looked at in a browser.
 */
#include "tests/unit/unit.h"

#include "proxy/report/page.h"
#include "proxy/report/summary.h"

#include <ctype.h>

#define ORIGIN 7000000
#define FIRST_PID 4000

static struct run *run;
static json_t *document;
static struct buffer summary;
static struct buffer page;

static int begin(void **state)
{
    (void)state;
    run = run_new(ORIGIN);
    return 0;
}

static int forget(void **state)
{
    (void)state;
    json_decref(document);
    run_free(run);
    buffer_free(&summary);
    buffer_free(&page);
    return 0;
}

/* JSON with ' for ". */
static json_t *parse_json(const char *text)
{
    char *copy = xstrdup(text);

    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_t *value = json_loads(copy, JSON_DECODE_ANY, NULL);
    assert_non_null(value);
    free(copy);
    return value;
}

/* An event of a connection that works for model.shop.NAME. format gives its fields, unbraced. */
PRINTF_LIKE(5, 6)
static void tell(unsigned at, int conn, const char *name, enum event event, const char *format, ...)
{
    va_list arguments;
    char given[1024];

    va_start(arguments, format);
    vsnprintf(given, sizeof(given), format, arguments);
    va_end(arguments);
    char *text = xformat("{%s}", given);
    json_t *fields = json_pack("{s:s+,s:i,s:i}", "node", "model.shop.", name, "conn", conn, "pid",
                               FIRST_PID + conn);

    json_object_update_new(fields, parse_json(text));
    run_record(run, &(struct record){event, EVENT_TYPES[event].level, ORIGIN + at, fields});
    json_decref(fields);
    free(text);
}

#define mark(at, conn, name, event) tell(at, conn, name, event, " ")

static void finish(unsigned at, int status)
{
    run_close(run, ORIGIN + at);
    document =
        run_json_of(run, "2027-01-02T09:39:00.153Z", &(struct ending){true, status, status, NULL});
    summary_as_text(&summary, document);
    page_render(&page, document);
}

/* The document's value at a path such as models.0.builds. */
static json_t *value_at(const char *path)
{
    json_t *value = document;

    for (size_t length; *path; path += length + (path[length] == '.')) {
        length = strcspn(path, ".");
        value = isdigit(*path) ? json_array_get(value, strtoul(path, NULL, 10))
                               : json_object_getn(value, path, length);
    }
    return value;
}

static void assert_value(const char *path, const char *expected)
{
    json_t *value = parse_json(expected);

    if (!json_equal(value_at(path), value))
        fail_msg("%s is %s", path, json_dumps(value_at(path), JSON_ENCODE_ANY));
    json_decref(value);
}

/* expected is like "build 0-10 hooks 10-20". */
static void assert_periods(const char *build_path, const char *expected)
{
    struct buffer text = {};
    json_t *period;
    size_t index;

    json_array_foreach (json_object_get(value_at(build_path), "periods"), index, period) {
        int start = (int)field_number(period, "start_ms");

        buffer_printf(&text, "%s%s %d-%d", index ? " " : "", field_text(period, "kind"), start,
                      start + (int)field_number(period, "duration_ms"));
    }
    assert_owned_text(buffer_take(&text), expected);
}

static size_t count_in(const struct buffer *text, const char *part)
{
    size_t count = 0;

    for (size_t i = 0; i + strlen(part) <= text->length; i++)
        count += text->data[i] == *part && memcmp(text->data + i, part, strlen(part)) == 0;
    return count;
}

static void save_sample(const char *name)
{
    const char *directory = getenv("DDLGATE_SAMPLE_DIRECTORY");

    if (!directory)
        return;
    char *path = xformat("%s/%s.html", directory, name);
    FILE *file = must(fopen(path, "we"));

    fputs(page.data, file);
    fclose(file);
    free(path);
    fputs(summary.data, stdout);
}

TEST(a_wait_is_counted_once_with_its_final_time_and_all_its_blockers)
{
    mark(100, 1, "a", EVENT_MODEL_STARTED);
    mark(200, 1, "a", EVENT_HOOKS_STARTED);
    tell(290, 1, "a", EVENT_ANALYZED, "'ran_ms':40");
    tell(1000, 1, "a", EVENT_SWAP_WAITING, "'waited_ms':690,'blockers':[{'pid':7,'role':'bi'}]");
    tell(31000, 1, "a", EVENT_SWAP_WAITING, "'waited_ms':30690,'blockers':[{'pid':7},{'pid':8}]");
    mark(40004, 1, "a", EVENT_WAIT_ENDED);
    tell(40005, 1, "a", EVENT_CATALOG_WAITED, "'waited_ms':0");
    tell(40010, 1, "a", EVENT_SWAP_FINISHED, "'table':'s.a','waited_ms':39700,'locked_ms':10");
    mark(40010, 1, "a", EVENT_MODEL_COMMITTED);
    mark(40100, 1, "a", EVENT_MODEL_ENDED);
    finish(41000, 0);

    assert_periods("models.0.builds.0", "build 100-200 hooks 200-250 analyze 250-290 hooks 290-300 "
                                        "readers 300-40000 lock 40000-40010 hooks 40010-40100");
    assert_value("waits", "[{'node':'model.shop.a','kind':'readers','start_ms':300,"
                          "'duration_ms':39700,'object':'s.a',"
                          "'blockers':[{'pid':7,'role':'bi'},{'pid':8}]}]");
    assert_value("models.0.time_ms", "40000");
    assert_value("models.0.builds.0.committed_ms", "40010");
    assert_non_null(strstr(summary.data, "model.shop.a waited 39.7s for readers of s.a, behind "
                                         "pid 7 (role bi) and pid 8\n"));
}

TEST(the_wait_of_a_backups_drop_is_another_wait)
{
    mark(0, 1, "a", EVENT_MODEL_STARTED);
    tell(600, 1, "a", EVENT_SWAP_WAITING, "'waited_ms':500");
    tell(1010, 1, "a", EVENT_SWAP_FINISHED, "'waited_ms':900,'locked_ms':10");
    tell(1520, 1, "a", EVENT_SWAP_WAITING, "'waited_ms':500");
    mark(2000, 1, "a", EVENT_WAIT_ENDED);
    mark(2000, 1, "a", EVENT_MODEL_ENDED);
    finish(2000, 0);

    assert_periods("models.0.builds.0", "build 0-100 readers 100-1000 lock 1000-1010 "
                                        "build 1010-1020 readers 1020-2000");
    assert_value("totals.swaps", "1");
}

TEST(a_swap_that_never_commits_has_its_wait_but_counts_as_no_work)
{
    mark(0, 1, "a", EVENT_MODEL_STARTED);
    mark(0, 2, "b", EVENT_MODEL_STARTED);
    tell(600, 1, "a", EVENT_SWAP_WAITING, "'waited_ms':500,'blockers':[{'pid':4002}]");
    tell(700, 2, "b", EVENT_MODEL_WAITING, "'waited_ms':0,'holder_pid':9,'holder_role':'ci'");
    mark(900, 1, "a", EVENT_WAIT_ENDED);
    tell(900, 1, "a", EVENT_MODEL_ENDED, "'failed':true");
    finish(3000, 130);

    assert_value("totals.swaps", "0");
    assert_value("models.0.result", "'unfinished'");
    assert_periods("models.0.builds.0", "build 0-700 job 700-3000");
    assert_value("waits.0.blockers", "[{'pid':9,'role':'ci'}]");
    assert_value("models.1.result", "'failed'");
    assert_value("waits.1.blockers", "[{'pid':4002,'node':'model.shop.b'}]");
    assert_non_null(strstr(summary.data, "status 130. model.shop.b and model.shop.a did not"));
}

TEST(a_vacuum_after_its_model_is_in_the_background)
{
    mark(0, 1, "a", EVENT_MODEL_STARTED);
    tell(90, 1, "a", EVENT_VACUUM_QUEUED, "'holder_pid':9,'holder_table':'s.z'");
    mark(100, 1, "a", EVENT_MODEL_ENDED);
    mark(100, 2, "b", EVENT_MODEL_STARTED);
    mark(150, 2, "b", EVENT_MODEL_ENDED);
    tell(900, 1, "a", EVENT_VACUUM_FINISHED, "'waited_ms':410,'ran_ms':400");
    finish(1000, 0);

    assert_value("threads", "1");
    assert_value("background_lanes", "1");
    assert_value("models.0.time_ms", "100");
    assert_periods("models.0.builds.0", "build 0-100");
    assert_periods("models.0.builds.1", "mutex 90-500 vacuum 500-900");
    assert_value("waits.0.blockers", "[{'pid':9,'table':'s.z'}]");
}

TEST(builds_share_a_lane_unless_they_overlap)
{
    mark(0, 1, "batches", EVENT_MODEL_STARTED);
    mark(10, 2, "batches", EVENT_MODEL_STARTED);
    mark(50, 2, "batches", EVENT_MODEL_ENDED);
    mark(50, 2, "next", EVENT_MODEL_STARTED);
    mark(100, 1, "batches", EVENT_MODEL_ENDED);
    mark(110, 2, "next", EVENT_MODEL_ENDED);
    finish(200, 0);

    assert_value("threads", "2");
    assert_value("models.0.time_ms", "140");
    assert_value("models.0.builds.0.lane", "1");
    assert_value("models.0.builds.1.lane", "2");
    assert_value("models.1.builds.0.lane", "2");
    assert_value("models.0.builds.1.idle_ms", "0");
    assert_value("models.1.builds.0.idle_ms", "90");
}

TEST(an_empty_run_has_a_report)
{
    finish(0, 0);

    assert_string_equal(summary.data, "\nddlgate: 0 models in 0ms\nddlgate changed nothing.\n");
    assert_int_equal(count_in(&page, "<section"), 0);
}

/* A trigger can raise any event that our SQL can, with any fields. */
TEST(fields_of_the_wrong_type_do_no_harm)
{
    static const char *const values[] = {"null", "-5", "1e300", "999999999999", "[[1],{'pid':[]}]"};

    mark(0, 1, "a", EVENT_MODEL_STARTED);
    for (enum event event = 0; event < EVENT_COUNT; event++) {
        for (size_t i = 0;
             i < COUNT_OF(values) && (EVENT_TYPES[event].flags & (EVENT_FROM_SQL | EVENT_IS_LOSS));
             i++) {
            const char *v = values[i];

            tell(500, 1, "a", event,
                 "'waited_ms':%s,'locked_ms':%s,'ran_ms':%s,'blockers':%s,'table':%s,'kind':%s,"
                 "'forced_by':%s,'event':%s,'holder_pid':%s",
                 v, v, v, v, v, v, v, v, v);
        }
    }
    finish(1000, 0);

    assert_value("models.0.time_ms", "1000");
    assert_value("losses.0.event", "'index_missing'");
    assert_int_equal(count_in(&page, "nan%") + count_in(&page, "inf%") + count_in(&page, "=\"-"),
                     0);
}

#define HOSTILE "</script><img src=x>&\\\"\\u0027\\u001b[2J\\n\\u009b\\u202e%%s{name}"

TEST(names_stay_text)
{
    const char *name = "</title></svg><img src=x>\033[2J\r\n";

    mark(0, 1, name, EVENT_MODEL_STARTED);
    tell(600, 1, name, EVENT_SWAP_WAITING,
         "'waited_ms':500,'blockers':[{'pid':7,'role':'" HOSTILE "','application':'" HOSTILE "'}]");
    tell(900, 1, name, EVENT_SWAP_FINISHED,
         "'table':'" HOSTILE "','waited_ms':700,'locked_ms':100,'forced_by':'" HOSTILE "'");
    tell(900, 1, name, EVENT_OBJECT_MISSING, "'kind':'" HOSTILE "','name':'" HOSTILE "'");
    tell(900, 1, name, EVENT_REWRITE_SKIPPED, "'sql':'" HOSTILE "'");
    tell(900, 1, name, EVENT_RESTORE_SCRIPT, "'path':'" HOSTILE "'");
    finish(1000, 0);
    save_sample("hostile");

    assert_int_equal(count_in(&page, "<img") + count_in(&page, "script>"), 0);
    assert_int_equal(count_in(&page, "<svg"), count_in(&page, "</svg>"));
    assert_true(
        count_in(&page, "&#60;/script&#62;&#60;img src=x&#62;&#38;&#34;&#39;?[2J???%s{name}") > 6);
    for (const char *const *bad = (const char *[]){"\033", "\r", "\xc2\x9b", "\xe2\x80\xae", NULL};
         *bad; bad++)
        assert_int_equal(count_in(&page, *bad) + count_in(&summary, *bad), 0);
    assert_string_equal(field_text(value_at("models.0"), "node") + strlen("model.shop."), name);
}

/* Times in ms. One model on a connection of its own, as dbt runs it. Returns when it ends. */
struct sample {
    const char *name;
    unsigned job, build, hooks, readers, locked, mutex, vacuum;
    bool fails;
};

static unsigned play(unsigned at, struct sample m)
{
    static int conn;
    const char *name = m.name;

    mark(at, ++conn, name, EVENT_MODEL_STARTED);
    if (m.job) {
        tell(at, conn, name, EVENT_MODEL_WAITING,
             "'holder_pid':812,'holder_role':'nightly','holder_application':'dbt'");
        tell(at += m.job, conn, name, EVENT_MODEL_WAITED, "'table':'shop.%s','waited_ms':%u", name,
             m.job);
    }
    at += m.build;
    if (!m.fails) {
        mark(at, conn, name, EVENT_HOOKS_STARTED);
        tell(at += m.hooks + m.build / 12, conn, name, EVENT_ANALYZED, "'ran_ms':%u", m.build / 12);
        if (m.readers)
            tell(at + 100, conn, name, EVENT_SWAP_WAITING,
                 "'waited_ms':100,'blockers':[{'pid':977,'role':'bi','application':'Metabase','age_"
                 "ms':25000}]");
        tell(at += m.readers + m.locked, conn, name, EVENT_SWAP_FINISHED,
             "'table':'shop.%s','waited_ms':%u,'locked_ms':%u%s", name, m.readers, m.locked,
             m.locked > 100 ? ",'forced_by':'update shop.t set region = ?'" : "");
        tell(at, conn, name, EVENT_REWRITE_COMMITTED, "'freed':2");
    }
    if (m.mutex)
        tell(at, conn, name, EVENT_VACUUM_QUEUED, "'holder_pid':640,'holder_table':'shop.events'");
    if (m.vacuum)
        tell(at += m.mutex + m.vacuum, conn, name, EVENT_VACUUM_FINISHED,
             "'table':'shop.%s','waited_ms':%u,'ran_ms':%u", name, m.mutex, m.vacuum);
    tell(at += 5, conn, name, EVENT_MODEL_ENDED, "'failed':%s", m.fails ? "true" : "false");
    mark(at, conn, name, EVENT_CONNECTION_CLOSED);
    return at;
}

TEST(five_models_are_all_shown)
{
    unsigned at = play(2100, (struct sample){"stg_orders", .build = 1400, .locked = 3});

    play(at + 30, (struct sample){"orders", .build = 5200, .hooks = 2300, .readers = 6400,
                                  .locked = 6, .vacuum = 1900});
    play(2110, (struct sample){"product_sales", .job = 4100, .build = 3000, .hooks = 600,
                               .locked = 1200});
    at = play(2120, (struct sample){"customers", .build = 3600, .hooks = 900, .locked = 4,
                                    .mutex = 2500, .vacuum = 1500});
    play(at + 40, (struct sample){"daily_sales", .build = 2600, .fails = true});
    tell(20000, 0, "orders", EVENT_VIEW_NOT_KEPT,
         "'kind':'view','name':'bi.revenue','reason':'column total is gone','remedy':'put the "
         "column back, or change the view'");
    tell(20500, 0, "orders", EVENT_CASCADE_DROPPED, "'kind':'view','name':'bi.revenue'");
    tell(20500, 0, "customers", EVENT_INDEX_MISSING,
         "'table':'shop.customers','sql':'CREATE INDEX ON shop.customers (id) WHERE tier = "
         "?','allowed':true");
    tell(20500, 0, "", EVENT_RESTORE_SCRIPT, "'node':null,'path':'/state/restore.sql','objects':2");
    finish(20600, 1);
    save_sample("five");

    assert_string_equal(
        summary.data,
        "\nddlgate: 5 models in 20.6s, up to 3 at a time\n"
        "The command ended with status 1. model.shop.daily_sales did not succeed.\n"
        "ddlgate swapped 4 relations, freed 8 index names, analyzed 4 tables and ran 2 VACUUMs.\n"
        "Of the swaps, that of model.shop.product_sales locked readers out longest, for 1.2s, "
        "because this forced it early: update shop.t set region = ?\n"
        "\n2 objects were lost (1 view and 1 index):\n"
        "  model.shop.orders: view bi.revenue\n"
        "  model.shop.customers: index on shop.customers: CREATE INDEX ON shop.customers (id) "
        "WHERE tier = ? (allowed)\n"
        "To restore what was lost: psql -f /state/restore.sql\n"
        "\nWarnings:\n"
        "  model.shop.orders: view bi.revenue was not kept: column total is gone; put the column "
        "back, or change the view\n"
        "\nLongest waits:\n"
        "  model.shop.orders waited 6.4s for readers of shop.orders, behind pid 977 (Metabase, "
        "role bi, 25.0s old)\n"
        "  model.shop.product_sales waited 4.1s for another build of shop.product_sales, behind "
        "pid 812 (dbt, role nightly)\n"
        "  model.shop.customers waited 2.5s for its turn to vacuum shop.customers, behind pid 640 "
        "(vacuuming shop.events)\n"
        "\n              ------------- waited for -------------\n"
        "        time   readers other job   catalog     mutex    locked    VACUUM  model\n"
        "       16.2s      6.4s         -         -         -       6ms      1.9s  "
        "model.shop.orders\n"
        "        9.1s         -      4.1s         -         -      1.2s         -  "
        "model.shop.product_sales\n"
        "        8.8s         -         -         -      2.5s       4ms      1.5s  "
        "model.shop.customers\n"
        "        2.6s         -         -         -         -         -         -  "
        "model.shop.daily_sales (failed)\n"
        "        1.5s         -         -         -         -       3ms         -  "
        "model.shop.stg_orders\n");
    assert_int_equal(count_in(&page, "class=\"detail z0\"><text y=\"14\" x=\"2\""), 5);
    assert_int_equal(count_in(&page, "<input"), 0);
}

TEST(a_thousand_models_fit_a_screen_and_are_all_on_the_page)
{
    unsigned free_at[8] = {};
    unsigned seed = 1;

    for (unsigned i = 0; i < 1000; i++) {
        char *name = xformat("%s_%u", i % 3 ? "stg_orders" : "daily_revenue_by_region", i);
        unsigned *at = &free_at[i % COUNT_OF(free_at)];
        unsigned size = 1 + (seed = seed * 1103515245 + 12345) / 65536 % 40;

        *at = play((*at ? *at : 24000) + 60,
                   (struct sample){name, .job = i % 331 == 99 ? 70000 : 0,
                                   .build = 100 + size * size * (i % 53 ? 4 : 60),
                                   .hooks = i % 2 * size * 50,
                                   .readers = i % 97 == 50 ? size * 1500 : 0, .locked = 2 + i % 5,
                                   .mutex = i % 45 ? 0 : size * 400,
                                   .vacuum = i % 9 ? 0 : size * 200, .fails = i % 400 == 300});
        tell(*at, 0, name, EVENT_CASCADE_DROPPED, "'kind':'view','name':'bi.view_%u'", i);
        tell(*at, 0, name, i < 999 ? EVENT_REWRITE_SKIPPED : EVENT_VACUUM_DROPPED, "'reason':'no'");
        free(name);
    }
    finish(1000000, 0);
    save_sample("thousand");

    assert_value("threads", "8");
    assert_value("totals.swaps", "998");
    assert_true(count_in(&summary, "\n") < 48);
    assert_non_null(strstr(summary.data, "1000 objects were lost (1000 views):\n"));
    assert_non_null(strstr(summary.data, "a deferred VACUUM did not run"));
    assert_int_equal(count_in(&page, "<tr id=\"m"), 1000);
    assert_int_equal(count_in(&page, "<a href=\"#m"), 1000);
    assert_int_equal(count_in(&page, "view bi.view_"), 1000);

    json_t *fields = summary_as_fields(document);
    assert_true(json_dumpb(fields, NULL, 0, JSON_COMPACT) < 8 * KIB);
    assert_int_equal(field_number(json_object_get(fields, "omitted"), "models"), 990);
    json_decref(fields);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, begin, forget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(a_wait_is_counted_once_with_its_final_time_and_all_its_blockers),
        CASE(the_wait_of_a_backups_drop_is_another_wait),
        CASE(a_swap_that_never_commits_has_its_wait_but_counts_as_no_work),
        CASE(a_vacuum_after_its_model_is_in_the_background),
        CASE(builds_share_a_lane_unless_they_overlap),
        CASE(an_empty_run_has_a_report),
        CASE(fields_of_the_wrong_type_do_no_harm),
        CASE(names_stay_text),
        CASE(five_models_are_all_shown),
        CASE(a_thousand_models_fit_a_screen_and_are_all_on_the_page),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
