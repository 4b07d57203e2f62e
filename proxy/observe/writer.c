#include "proxy/observe/writer.h"

#include "proxy/config/options.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <unistd.h>
#include <uv.h>

/* About 20,000 lines. As much again may be on its way out. */
#define BACKLOG_LIMIT (4 * MIB)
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
} writer;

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
        uv_cond_signal(&writer.progressed);
    }
}

static void run(void *unused)
{
    (void)unused;
    uv_mutex_lock(&writer.mutex);
    while (writer.waiting.length || !writer.stopping) {
        struct buffer batch = writer.waiting;

        if (!batch.length) {
            uv_cond_wait(&writer.filled, &writer.mutex);
            continue;
        }
        writer.waiting = (struct buffer){};
        uv_mutex_unlock(&writer.mutex);
        write_out(buffer_slice(&batch));
        buffer_free(&batch);
        uv_mutex_lock(&writer.mutex);
    }
    writer.stopped = true;
    uv_cond_signal(&writer.progressed);
    uv_mutex_unlock(&writer.mutex);
}

void writer_start(void)
{
    if (uv_mutex_init(&writer.mutex) || uv_cond_init(&writer.filled) ||
        uv_cond_init(&writer.progressed) || uv_thread_create(&writer.thread, run, NULL))
        options_die("cannot start the thread that writes the log");
}

bool writer_write(struct slice line)
{
    uv_mutex_lock(&writer.mutex);
    bool room = writer.waiting.length < BACKLOG_LIMIT;
    if (room)
        buffer_add(&writer.waiting, line.data, line.length);
    uv_mutex_unlock(&writer.mutex);
    uv_cond_signal(&writer.filled);
    return room;
}

void writer_stop(void)
{
    uv_mutex_lock(&writer.mutex);
    writer.stopping = true;
    uv_cond_signal(&writer.filled);
    while (!writer.stopped &&
           uv_cond_timedwait(&writer.progressed, &writer.mutex, STOP_PATIENCE_NS) == 0)
        continue;
    bool stopped = writer.stopped;
    uv_mutex_unlock(&writer.mutex);
    if (stopped)
        uv_thread_join(&writer.thread);
}
