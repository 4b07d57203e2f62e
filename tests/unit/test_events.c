/* The sinks that every command has: the log, the metrics, /status and the outcome. */
#include "tests/unit/unit.h"

#include "proxy/config/settings.h"
#include "proxy/observe/counters.h"
#include "proxy/observe/log.h"
#include "proxy/observe/outcome.h"
#include "proxy/observe/status.h"
#include "proxy/observe/writer.h"

static struct buffer lines;
static size_t line_count;

bool writer_write(struct slice line)
{
    buffer_add(&lines, line.data, line.length);
    line_count++;
    return true;
}

static int forget(void **state)
{
    (void)state;
    buffer_free(&lines);
    line_count = 0;
    settings.log_level = LOG_LEVEL_INFO;
    return 0;
}

static json_t *loss(bool allowed)
{
    return json_pack("{s:s,s:b}", "name", "v", "allowed", allowed);
}

static json_t *waiting(int conn, int waited_ms)
{
    return json_pack("{s:i,s:i,s:[{s:i,s:s,s:n},{s:i}]}", "conn", conn, "waited_ms", waited_ms,
                     "blockers", "pid", 7, "application", "my {tool}", "role", "pid", 8);
}

static void assert_waiting(size_t swaps, size_t models)
{
    json_t *status = status_describe();

    assert_int_equal(json_array_size(json_object_get(status, "swaps_waiting")), swaps);
    assert_int_equal(json_array_size(json_object_get(status, "models_waiting")), models);
    json_decref(status);
    status_update_gauges();
    assert_int_equal(metrics[METRIC_SWAPS_WAITING], swaps);
    assert_int_equal(metrics[METRIC_MODELS_WAITING], models);
}

TEST(sql_may_raise_only_its_own_events)
{
    enum event event;

    for (event = 0; event < EVENT_COUNT; event++)
        assert_non_null(EVENT_TYPES[event].name);
    assert_true(event_from_sql("view_kept", &event));
    assert_int_equal(event, EVENT_VIEW_KEPT);
    assert_false(event_from_sql("vacuum_failed", &event));
    assert_false(event_from_sql("nonsense", &event));
    assert_false(event_from_sql(NULL, &event));
}

TEST(a_wait_is_logged_and_shown_until_it_ends)
{
    event_emit(EVENT_SWAP_WAITING, waiting(1, 900));
    assert_non_null(strstr(lines.data, "blockers=[{pid=7 application='my {tool}'}, {pid=8}]\n"));
    event_emit(EVENT_SWAP_WAITING, waiting(1, 30900));
    event_emit(EVENT_MODEL_WAITING, waiting(2, 90000));
    assert_waiting(1, 1);
    assert_in_range(metrics[METRIC_SWAP_OLDEST_WAIT], 30, 89);

    event_emit(EVENT_WAIT_ENDED, json_pack("{s:i}", "conn", 1));
    assert_waiting(0, 1);
    event_emit(EVENT_CONNECTION_CLOSED, json_pack("{s:i}", "conn", 2));
    assert_waiting(0, 0);
    assert_int_equal(line_count, 3);
}

TEST(a_swap_is_timed)
{
    struct buffer text = {};

    event_emit(EVENT_SWAP_FINISHED, json_pack("{s:i,s:i}", "waited_ms", 1500, "locked_ms", 4));
    metrics_render(&text);
    assert_non_null(strstr(text.data, "ddlgate_swap_wait_seconds_sum 1.500\n"));
    assert_non_null(strstr(text.data, "ddlgate_swap_lock_seconds_bucket{le=\"0.01\"} 1\n"));
    buffer_free(&text);
}

TEST(a_thousand_losses_are_counted_and_hide_no_other)
{
    for (int i = 0; i < 1000; i++)
        event_emit(EVENT_OBJECT_MISSING, loss(true));
    event_emit(EVENT_INDEX_MISSING, loss(true));
    event_emit(EVENT_AUDIT_FINISHED, NULL);

    assert_int_equal(metrics[METRIC_OBJECTS_MISSING], 1000);
    assert_int_equal(line_count, 22);
    assert_non_null(strstr(lines.data, "index_missing"));
    assert_non_null(strstr(lines.data, "lines=980\n"));

    event_emit(EVENT_OBJECT_MISSING, loss(true));
    event_emit(EVENT_AUDIT_FINISHED, NULL);
    assert_int_equal(line_count, 23);
}

TEST(only_a_loss_that_is_not_allowed_fails_a_strict_run)
{
    event_emit(EVENT_OBJECT_MISSING, loss(false));
    settings.strict = true;
    event_emit(EVENT_OBJECT_MISSING, loss(true));
    event_emit(EVENT_VIEW_NOT_KEPT, NULL);
    assert_null(outcome_failed_by());
    event_emit(EVENT_OBJECT_MISSING, loss(false));
    assert_string_equal(outcome_failed_by(), "object_missing");
}

TEST(each_level_shows_less)
{
    static const size_t expected[] = {5, 4, 3, 2};

    for (settings.log_level = 0; settings.log_level < LOG_LEVEL_UNSET; settings.log_level++) {
        line_count = 0;
        event_emit(EVENT_MODEL_STARTED, NULL);
        event_emit(EVENT_VACUUM_FINISHED, json_pack("{s:s}", "outcome", "ok"));
        event_emit(EVENT_STOPPING, NULL);
        event_emit(EVENT_VACUUM_FINISHED, json_pack("{s:s}", "outcome", "57014"));
        event_emit(EVENT_LOCK_LOST, NULL);
        event_emit(EVENT_STATUS, NULL);
        assert_int_equal(line_count, expected[settings.log_level]);
    }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, forget, forget)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(sql_may_raise_only_its_own_events),
        CASE(a_wait_is_logged_and_shown_until_it_ends),
        CASE(a_swap_is_timed),
        CASE(a_thousand_losses_are_counted_and_hide_no_other),
        CASE(only_a_loss_that_is_not_allowed_fails_a_strict_run),
        CASE(each_level_shows_less),
    };

    setenv("NO_COLOR", "1", true);
    events_subscribe(log_on_event);
    events_subscribe(counters_on_event);
    events_subscribe(status_on_event);
    events_subscribe(outcome_on_event);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
