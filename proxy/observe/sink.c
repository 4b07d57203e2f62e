#include "proxy/observe/sink.h"

#include "proxy/config/options.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>
#include <uv.h>

/* About 20,000 lines. As much again may be on its way out. */
#define SINK_LIMIT (4 * MIB)
#define WRITE_SIZE (64 * KIB)
#define STOP_PATIENCE_NS UINT64_C(1000000000)

static struct {
    uv_thread_t thread;
    uv_mutex_t mutex;
    uv_cond_t filled;
    uv_cond_t progressed;
    struct buffer waiting;
    bool stopping;
    bool stopped;
} sink;

static void write_out(struct slice rest)
{
    while (rest.length) {
        ssize_t written = write(STDERR_FILENO, rest.data, MIN(rest.length, WRITE_SIZE));

        if (written >= 0)
            rest = slice_from(rest, (size_t)written);
        else if (errno == EAGAIN) /* whoever shares stderr with us made it non-blocking */
            poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return;
        uv_cond_signal(&sink.progressed);
    }
}

static void run(void *unused)
{
    (void)unused;
    uv_mutex_lock(&sink.mutex);
    while (sink.waiting.length || !sink.stopping) {
        struct buffer batch = sink.waiting;

        if (!batch.length) {
            uv_cond_wait(&sink.filled, &sink.mutex);
            continue;
        }
        sink.waiting = (struct buffer){0};
        uv_mutex_unlock(&sink.mutex);
        write_out(buffer_slice(&batch));
        buffer_free(&batch);
        uv_mutex_lock(&sink.mutex);
    }
    sink.stopped = true;
    uv_cond_signal(&sink.progressed);
    uv_mutex_unlock(&sink.mutex);
}

void sink_start(void)
{
    if (uv_mutex_init(&sink.mutex) || uv_cond_init(&sink.filled) ||
        uv_cond_init(&sink.progressed) || uv_thread_create(&sink.thread, run, NULL))
        options_die("cannot start the thread that writes the log");
}

bool sink_write(struct slice line)
{
    uv_mutex_lock(&sink.mutex);
    bool room = sink.waiting.length < SINK_LIMIT;
    if (room)
        buffer_add(&sink.waiting, line.data, line.length);
    uv_mutex_unlock(&sink.mutex);
    uv_cond_signal(&sink.filled);
    return room;
}

void sink_stop(void)
{
    uv_mutex_lock(&sink.mutex);
    sink.stopping = true;
    uv_cond_signal(&sink.filled);
    while (!sink.stopped && uv_cond_timedwait(&sink.progressed, &sink.mutex, STOP_PATIENCE_NS) == 0)
        continue;
    bool stopped = sink.stopped;
    uv_mutex_unlock(&sink.mutex);
    if (stopped)
        uv_thread_join(&sink.thread);
}
