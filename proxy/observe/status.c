#include "proxy/observe/status.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uthash.h>

/* A connection's latest swap_waiting or model_waiting. */
struct wait {
    uint64_t conn;
    struct record record;
    UT_hash_handle hh;
};

static struct wait *waits;

static void end_wait(uint64_t conn)
{
    struct wait *wait;

    HASH_FIND(hh, waits, &conn, sizeof(conn), wait);
    if (!wait)
        return;
    HASH_DEL(waits, wait);
    json_decref(wait->record.fields);
    free(wait);
}

static void note_wait(uint64_t conn, const struct record *record)
{
    struct wait *wait = xalloc(sizeof(*wait));

    end_wait(conn);
    wait->conn = conn;
    wait->record = *record;
    json_incref(record->fields);
    HASH_ADD(hh, waits, conn, sizeof(conn), wait);
}

void status_on_event(const struct record *record)
{
    switch (record->event) {
    case EVENT_SWAP_WAITING:
    case EVENT_MODEL_WAITING:
        note_wait(field_number(record->fields, "conn"), record);
        break;
    case EVENT_WAIT_ENDED:
    case EVENT_MODEL_WAITED:
    case EVENT_CONNECTION_CLOSED:
        end_wait(field_number(record->fields, "conn"));
        break;
    default:
        break;
    }
}

/* A time in one of the wait's fields, plus what has passed since the event. */
static uint64_t current_ms(const struct wait *wait, const json_t *fields, const char *key)
{
    return field_number(fields, key) + event_clock_ms() - wait->record.at_ms;
}

static void update_time(const struct wait *wait, json_t *fields, const char *key)
{
    if (json_is_number(json_object_get(fields, key)))
        json_object_set_new(fields, key, json_integer((json_int_t)current_ms(wait, fields, key)));
}

static json_t *describe_wait(const struct wait *wait)
{
    json_t *fields = json_deep_copy(wait->record.fields);
    json_t *blocker;
    size_t index;

    update_time(wait, fields, "waited_ms");
    update_time(wait, fields, "holder_age_ms");
    json_array_foreach (json_object_get(fields, "blockers"), index, blocker)
        update_time(wait, blocker, "age_ms");
    return fields;
}

json_t *status_describe(void)
{
    json_t *swaps = json_array();
    json_t *models = json_array();

    for (const struct wait *wait = waits; wait; wait = wait->hh.next)
        json_array_append_new(wait->record.event == EVENT_SWAP_WAITING ? swaps : models,
                              describe_wait(wait));
    return json_pack("{s:o,s:o}", "swaps_waiting", swaps, "models_waiting", models);
}

void status_update_gauges(void)
{
    uint64_t swaps = 0;
    uint64_t longest_ms = 0;

    for (const struct wait *wait = waits; wait; wait = wait->hh.next) {
        if (wait->record.event != EVENT_SWAP_WAITING)
            continue;
        uint64_t waited_ms = current_ms(wait, wait->record.fields, "waited_ms");

        swaps++;
        longest_ms = MAX(longest_ms, waited_ms);
    }
    metrics[METRIC_SWAPS_WAITING] = swaps;
    metrics[METRIC_SWAP_OLDEST_WAIT] = longest_ms / 1000;
    metrics[METRIC_MODELS_WAITING] = HASH_COUNT(waits) - swaps;
}
