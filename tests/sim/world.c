#include "tests/sim/world.h"

#include "proxy/login/greeting.h"
#include "proxy/net/tls.h"
#include "proxy/observe/writer.h"
#include "proxy/wire/message.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

struct task {
    uv_timer_t *timer;
    uv_timer_cb on_time;
    uint64_t due;
    uv_idle_t *idle;
    uv_idle_cb on_idle;
    uv_work_t *work;
    uv_work_cb run;
    uv_after_work_cb after;
    struct task *prev, *next;
};

struct buffer world_log;

static struct task *timers;
static struct task *idlers;
static struct task *pool;
static uint64_t now_ms;
static struct session *current; /* whose bytes the proxy is being given */

static SSL *new_tls(void)
{
    static SSL_CTX *context;

    if (!context)
        context = must(SSL_CTX_new(TLS_method()));
    return must(SSL_new(context));
}

/* Streams */

static struct peer *peer_of(const struct stream *stream)
{
    return stream->tcp.data;
}

static void attach(struct peer *peer, struct stream *stream)
{
    peer->stream = stream;
    stream->tcp.data = peer;
}

struct stream *stream_new(const struct stream_events *events, void *owner)
{
    struct stream *stream = xalloc(sizeof(*stream));

    stream->events = events;
    stream->owner = owner;
    return stream;
}

void stream_adopt(struct stream *stream, int fd)
{
    (void)fd;
    attach(&current->client, stream);
}

void stream_start_tls(struct stream *stream, SSL *tls, struct slice early)
{
    (void)early;
    stream->tls = tls;
}

void stream_set_reading(struct stream *stream, bool wanted)
{
    stream->reading = wanted && !stream->ended;
}

void stream_set_gathering(struct stream *stream, bool wanted)
{
    stream->gathering = wanted;
}

void stream_write(struct stream *stream, struct slice data)
{
    buffer_add(&peer_of(stream)->received, data.data, data.length);
}

bool stream_is_congested(const struct stream *stream)
{
    return stream->tcp.write_queue_size && !stream->broken;
}

bool stream_flush(struct stream *stream)
{
    return !stream_is_congested(stream);
}

void stream_shutdown(struct stream *stream)
{
    peer_of(stream)->saw_end = true;
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    struct peer *peer = peer_of(stream);

    buffer_free(&peer->received);
    buffer_free(&peer->unread);
    *peer = (struct peer){.saw_end = true};
    SSL_free(stream->tls);
    free(stream);
}

struct sockaddr_storage stream_peer(const struct stream *stream)
{
    struct sockaddr_storage address = {};

    (void)stream;
    uv_ip4_addr("127.0.0.1", 1, (struct sockaddr_in *)&address);
    return address;
}

void peer_notify(const struct peer *peer)
{
    if (peer->stream)
        peer->stream->events->on_change(peer->stream->owner);
}

void peer_send(struct peer *peer, struct slice data)
{
    if (peer->stream)
        buffer_add(&peer->unread, data.data, data.length);
}

void peer_send_message(struct peer *peer, char type, struct slice body)
{
    struct buffer out = {};

    write_message(&out, type, body);
    peer_send(peer, buffer_slice(&out));
    buffer_free(&out);
}

char peer_take_message(struct peer *peer, struct slice *body)
{
    struct reader reader = {.rest = slice_from(buffer_slice(&peer->received), peer->handled)};
    char type = read_byte(&reader);
    size_t length = read_u32(&reader) - sizeof(uint32_t);

    if (reader.overrun || length > reader.rest.length)
        return 0;
    *body = (struct slice){reader.rest.data, length};
    peer->handled += HEADER_SIZE + length;
    return type;
}

static bool deliver(struct peer *peer)
{
    if (!peer->stream || !peer->stream->reading || !peer->unread.length)
        return false;
    /* A block of just this size, so that the sanitizer sees any use past its end, or later. */
    size_t count = MIN(peer->unread.length, STREAM_READ_SIZE);
    char *block = memcpy(xalloc(count), peer->unread.data, count);

    peer->unread.length -= count;
    memmove(peer->unread.data, peer->unread.data + count, peer->unread.length);
    peer->stream->events->on_data(peer->stream->owner, peer->stream, (struct slice){block, count});
    free(block);
    return true;
}

void peer_end(struct peer *peer, bool reset)
{
    struct stream *stream = peer->stream;

    if (!stream || !(stream->reading || reset))
        return;
    stream->reading = false;
    stream->ended = true;
    stream->broken = reset;
    stream->error = reset ? "connection reset by peer" : NULL;
    peer_notify(peer);
}

void peer_toggle_congestion(struct peer *peer)
{
    if (peer->stream)
        peer->stream->tcp.write_queue_size ^= 1;
    peer_notify(peer);
}

/* Connecting */

void world_accept(struct session *session)
{
    current = session;
    greeting_start(-1);
}

struct dial *dial_start(const struct sockaddr_storage *only, bool plaintext, dial_done *done,
                        void *owner)
{
    (void)only, (void)plaintext;
    current->on_dialled = done;
    current->dialler = owner;
    return (struct dial *)current;
}

void dial_cancel(struct dial *dial)
{
    if (dial)
        ((struct session *)dial)->on_dialled = NULL;
}

void world_answer_dial(struct session *session, bool reached, bool tls)
{
    dial_done *done = session->on_dialled;

    if (!done)
        return;
    current = session;
    session->on_dialled = NULL;
    if (reached) {
        attach(&session->server, stream_new(NULL, NULL));
        session->server.stream->tls = tls ? new_tls() : NULL;
    }
    done(session->dialler, session->server.stream, "it is not there");
}

void world_log_in(struct session *session)
{
    peer_send(&session->client, BYTES("\0\0\0\x10\0\3\0\0user\0u\0\0"));
    world_settle(session);
    world_answer_dial(session, true, false);
    session->server.handled = session->server.received.length;
    peer_send_message(&session->server, MSG_AUTHENTICATION, BYTES("\0\0\0\0"));
}

SSL *tls_for_client(void)
{
    return new_tls();
}

bool tls_has_alpn(const SSL *tls)
{
    return tls != NULL;
}

size_t tls_channel_binding(const SSL *tls, unsigned char hash[EVP_MAX_MD_SIZE])
{
    (void)tls;
    memset(hash, 'h', EVP_MAX_MD_SIZE);
    return EVP_MAX_MD_SIZE;
}

/* The log */

bool writer_write(struct slice line)
{
    assert(memchr(line.data, '\n', line.length) == line.data + line.length - 1);
    buffer_add(&world_log, line.data, line.length);
    return true;
}

/* Time and the pool */

uint64_t uv_now(const uv_loop_t *loop)
{
    (void)loop;
    return now_ms;
}

uint64_t uv_hrtime(void)
{
    return 0;
}

int uv_timer_start(uv_timer_t *handle, uv_timer_cb cb, uint64_t timeout, uint64_t repeat)
{
    struct task *task;

    (void)repeat;
    DL_SEARCH_SCALAR(timers, task, timer, handle);
    if (!task) {
        task = xalloc(sizeof(*task));
        DL_APPEND(timers, task);
    }
    task->timer = handle;
    task->on_time = cb;
    task->due = now_ms + timeout;
    return 0;
}

void world_pass_time(uint64_t ms)
{
    struct task *task;

    now_ms += ms;
    DL_FOREACH (timers, task) {
        if (task->due <= now_ms && !uv_is_closing((uv_handle_t *)task->timer)) {
            task->due = UINT64_MAX;
            task->on_time(task->timer);
        }
    }
}

int uv_idle_start(uv_idle_t *idle, uv_idle_cb cb)
{
    struct task *task = xalloc(sizeof(*task));

    *task = (struct task){.idle = idle, .on_idle = cb};
    DL_APPEND(idlers, task);
    return 0;
}

static bool run_idler(void)
{
    struct task *task = idlers;

    if (!task)
        return false;
    DL_DELETE(idlers, task);
    if (!uv_is_closing((uv_handle_t *)task->idle))
        task->on_idle(task->idle);
    free(task);
    return true;
}

int uv_queue_work(uv_loop_t *loop, uv_work_t *req, uv_work_cb work_cb,
                  uv_after_work_cb after_work_cb)
{
    struct task *task = xalloc(sizeof(*task));

    (void)loop;
    *task = (struct task){.work = req, .run = work_cb, .after = after_work_cb};
    DL_APPEND(pool, task);
    return 0;
}

int uv_cancel(uv_req_t *req)
{
    (void)req;
    return UV_EBUSY;
}

void world_finish_work(void)
{
    while (pool) {
        struct task *task = pool;

        DL_DELETE(pool, task);
        task->run(task->work);
        task->after(task->work, 0);
        free(task);
    }
}

bool world_settle(struct session *session)
{
    bool moved = false;
    struct task *task;
    struct task *next;

    current = session;
    while (deliver(&session->client) || deliver(&session->server) || run_idler())
        moved = true;
    DL_FOREACH_SAFE (timers, task, next) {
        if (uv_is_closing((uv_handle_t *)task->timer)) {
            DL_DELETE(timers, task);
            free(task);
        }
    }
    uv_run(uv_default_loop(), UV_RUN_NOWAIT);
    return moved;
}
