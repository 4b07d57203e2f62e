#include "proxy/wire/pump.h"

#include "base/budget.h"
#include "proxy/wire/message.h"

#include <sys/param.h>

/* A password that arrives in pieces then never moves, so wiping it leaves no copy. */
#define FIRST_BACKLOG_SIZE (16 * KIB)

static void write_run(struct pump *pump)
{
    if (pump->to && pump->run.length)
        stream_write(pump->to, pump->run);
    pump->run.length = 0;
}

static bool is_blocked(const struct pump *pump)
{
    return pump->yielding || (pump->to && stream_is_congested(pump->to) && !pump->urgent);
}

/* Passes on, or drops, the part of the current message that starts data. */
static size_t stream_body(struct pump *pump, struct slice data)
{
    size_t count = MIN(MIN(pump->remaining, data.length), STREAM_READ_SIZE);

    if (pump->dropping)
        write_run(pump);
    else if (pump->run.length)
        pump->run.length += count;
    else
        pump->run = (struct slice){data.data, count};
    pump->remaining -= count;
    pump->bulk += pump->in_bulk ? count : 0;
    return count;
}

static bool is_possible(uint32_t length)
{
    return length >= sizeof(length) && length <= INT32_MAX;
}

/* The size of the messages of one type that start data, the last of which may reach beyond it. */
static size_t span_of_type(struct slice data, char type)
{
    size_t size = 0;

    while (size + HEADER_SIZE <= data.length && data.data[size] == type) {
        uint32_t length = load_u32(data.data + size + 1);

        if (!is_possible(length))
            break;
        size += 1 + (size_t)length;
    }
    return size;
}

/* Returns whether the message that starts data may now move. */
static bool begin_message(struct pump *pump, struct slice data, bool kept)
{
    if (data.length < HEADER_SIZE) {
        pump->starved = true;
        return false;
    }
    uint32_t length = load_u32(data.data + 1);
    if (!is_possible(length)) {
        pump->lost = true;
        return false;
    }

    struct frame frame = {*data.data, length - sizeof(length), slice_from(data, HEADER_SIZE), kept};
    frame.body.length = MIN(frame.body.length, frame.length);
    enum verdict verdict = pump->handler(pump->context, &frame);

    pump->dropping = verdict == DROP;
    pump->in_bulk = verdict == FORWARD_BULK;
    if (!pump->in_bulk)
        pump->bulk = 0;
    if (verdict == COLLECT || verdict == HOLD) {
        pump->starved = verdict == COLLECT;
        return false;
    }
    pump->remaining = pump->in_bulk ? span_of_type(data, frame.type) : HEADER_SIZE + frame.length;
    return true;
}

/* Returns how much of data was dealt with. */
static size_t process(struct pump *pump, struct slice data, bool kept)
{
    struct slice rest = data;

    pump->starved = false;
    while (rest.length && pump->handler &&
           (pump->remaining || begin_message(pump, rest, kept && rest.data == data.data))) {
        rest = slice_from(rest, stream_body(pump, rest));
        if (pump->run.length >= STREAM_READ_SIZE) {
            write_run(pump);
            pump->yielding = kept && rest.length;
            if (is_blocked(pump))
                break;
        }
    }
    write_run(pump);
    pump->starved |= !rest.length;
    return data.length - rest.length;
}

static void keep(struct pump *pump, struct slice data)
{
    if (!pump->backlog.data)
        buffer_reserve(&pump->backlog, FIRST_BACKLOG_SIZE);
    buffer_add(&pump->backlog, data.data, data.length);
    budget_charge(data.length);
}

void pump_feed(struct pump *pump, struct slice data)
{
    size_t held = pump_backlog(pump).length;

    /* A header that was cut in two is no reason to copy all of a large read. */
    if (held && held < HEADER_SIZE && data.length > FIRST_BACKLOG_SIZE) {
        keep(pump, (struct slice){data.data, HEADER_SIZE - held});
        data = slice_from(data, HEADER_SIZE - held);
        pump_resume(pump);
    }
    if (pump->backlog.length)
        pump->starved = false;
    else
        data = slice_from(data, process(pump, data, false));
    if (data.length)
        keep(pump, data);
}

bool pump_resume(struct pump *pump)
{
    if (!pump->backlog.length || is_blocked(pump))
        return false;
    bool was_lost = pump->lost;
    bool was_starved = pump->starved;
    size_t count = process(pump, pump_backlog(pump), true);

    if (count)
        pump_consume(pump, count);
    return count || pump->lost != was_lost || pump->starved != was_starved;
}

void pump_emit(struct pump *pump, struct buffer *messages)
{
    write_run(pump);
    if (pump->to)
        stream_write(pump->to, buffer_slice(messages));
    buffer_free(messages);
}

bool pump_is_between_messages(const struct pump *pump)
{
    return !pump->remaining || pump->dropping;
}

bool pump_wants_input(const struct pump *pump)
{
    return !is_blocked(pump) && (pump->starved || pump_backlog(pump).length < PUMP_BACKLOG_LIMIT);
}

struct slice pump_backlog(const struct pump *pump)
{
    return slice_from(buffer_slice(&pump->backlog), pump->consumed);
}

void pump_consume(struct pump *pump, size_t count)
{
    pump->consumed += count;
    struct slice rest = pump_backlog(pump);

    pump->starved |= !rest.length;
    /* Copying the rest only once it is the smaller part keeps the cost linear. */
    if (rest.length <= pump->consumed && (!pump->remaining || rest.length < PUMP_BACKLOG_LIMIT)) {
        struct buffer smaller = {};

        if (rest.length)
            buffer_add(&smaller, rest.data, rest.length);
        pump_free(pump);
        pump->backlog = smaller;
        budget_charge(smaller.length);
    }
}

void pump_halt(struct pump *pump)
{
    pump->handler = NULL;
}

void pump_free(struct pump *pump)
{
    budget_release(pump->backlog.length);
    buffer_free(&pump->backlog);
    pump->consumed = 0;
}
