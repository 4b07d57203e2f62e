#include "proxy/net/stream.h"

#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

/* Below the idle limits of common load balancers and NAT gateways. A dead peer shows in 90 s. */
#define KEEPALIVE_IDLE_S 30
#define KEEPALIVE_INTERVAL_S 10
#define KEEPALIVE_COUNT 6

/* A longer write is worth its own system call, and would cost more to copy. */
#define BATCH_LIMIT (4 * KIB)

struct queued_write {
    uv_write_t request;
    char data[];
};

/* All streams share these buffers. Each is emptied before control returns to the loop. */
static char received[STREAM_READ_SIZE];
static char decrypted[STREAM_READ_SIZE + 2 * (size_t)SSL3_RT_MAX_PLAIN_LENGTH];
static struct buffer encrypted;

/* The streams that have a batch, and the handle that sends those before the loop waits again. */
static struct stream *with_batch;
static uv_prepare_t batch_sender;

static uv_stream_t *handle_of(struct stream *stream)
{
    return (uv_stream_t *)&stream->tcp;
}

static uv_os_fd_t fd_of(const struct stream *stream)
{
    uv_os_fd_t fd = -1;

    uv_fileno((const uv_handle_t *)&stream->tcp, &fd);
    return fd;
}

static void notify(struct stream *stream)
{
    if (stream->events)
        stream->events->on_change(stream->owner);
}

static void end(struct stream *stream, const char *error)
{
    stream_set_reading(stream, false);
    stream->ended = true;
    stream->broken |= error != NULL;
    stream->error = error;
}

static void on_written(uv_write_t *request, int status)
{
    struct stream *stream = request->handle->data;

    free(request);
    stream->broken |= status < 0;
    if (!stream_is_congested(stream))
        notify(stream);
}

/* uv_try_write() would call write(), which takes a longer way through the kernel. */
static void send_now(struct stream *stream, struct slice data)
{
    ssize_t written =
        stream->tcp.write_queue_size ? 0 : send(fd_of(stream), data.data, data.length, 0);
    struct slice rest = slice_from(data, (size_t)MAX(written, 0));

    if (!rest.length)
        return;
    /* A failed write is tried again here, so that the failure arrives by callback. */
    struct queued_write *queued = must(malloc(sizeof(*queued) + rest.length));
    uv_buf_t buffer =
        uv_buf_init(memcpy(queued->data, rest.data, rest.length), (unsigned)rest.length);
    if (uv_write(&queued->request, handle_of(stream), &buffer, 1, on_written) < 0) {
        free(queued);
        stream->broken = true;
    }
}

bool stream_flush(struct stream *stream)
{
    if (stream->batch.length) {
        DL_DELETE(with_batch, stream);
        send_now(stream, buffer_slice(&stream->batch));
        buffer_free(&stream->batch);
    }
    return !stream_is_congested(stream);
}

static void send_batches(uv_prepare_t *handle)
{
    for (struct stream *stream; (stream = with_batch);) {
        stream_flush(stream);
        if (stream->broken)
            notify(stream);
    }
    uv_prepare_stop(handle);
}

/*
 * A write wakes the peer, which on a busy machine takes our core and its caches. So the small
 * writes of one loop iteration wait until all of its input has been read and parsed.
 */
static void send_bytes(struct stream *stream, struct slice data)
{
    if (!data.length || stream->broken)
        return;
    if (!stream->batching || stream->batch.length + data.length > BATCH_LIMIT) {
        stream_flush(stream);
        send_now(stream, data);
        return;
    }
    if (!stream->batch.length)
        DL_APPEND(with_batch, stream);
    buffer_add(&stream->batch, data.data, data.length);
    uv_prepare_start(&batch_sender, send_batches);
}

static void send_encrypted(struct stream *stream)
{
    send_bytes(stream, buffer_slice(&encrypted));
    encrypted.length = 0;
}

static int bio_read(BIO *bio, char *into, size_t room, size_t *count)
{
    struct stream *stream = BIO_get_data(bio);

    *count = MIN(room, stream->ciphertext.length);
    BIO_clear_retry_flags(bio);
    if (!*count) {
        BIO_set_retry_read(bio);
        return 0;
    }
    memcpy(into, stream->ciphertext.data, *count);
    stream->ciphertext = slice_from(stream->ciphertext, *count);
    return 1;
}

static int bio_write(BIO *bio, const char *data, size_t length, size_t *count)
{
    (void)bio;
    buffer_add(&encrypted, data, length);
    *count = length;
    return 1;
}

static long bio_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

/* A memory BIO would copy everything once more, and keep a buffer for each idle connection. */
static BIO *bio_over(struct stream *stream)
{
    static BIO_METHOD *method;

    if (!method) {
        method = must(BIO_meth_new(BIO_TYPE_SOURCE_SINK | BIO_get_new_index(), "stream"));
        BIO_meth_set_read_ex(method, bio_read);
        BIO_meth_set_write_ex(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    BIO *bio = must(BIO_new(method));
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    return bio;
}

static const char *tls_error(void)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    ERR_clear_error();
    return reason ? reason : "TLS failed";
}

/* Drives the handshake too. The buffer has room for all of ciphertext and one unfinished record. */
static struct slice decrypt(struct stream *stream, struct slice ciphertext)
{
    size_t length = 0;
    size_t count;

    stream->ciphertext = ciphertext;
    ERR_clear_error();
    while (SSL_read_ex(stream->tls, decrypted + length, sizeof(decrypted) - length, &count))
        length += count;
    int status = SSL_get_error(stream->tls, 0);

    stream->ciphertext = (struct slice){};
    stream->handshaking = stream->handshaking && !SSL_is_init_finished(stream->tls);
    send_encrypted(stream);
    if (status != SSL_ERROR_WANT_READ)
        end(stream, status == SSL_ERROR_ZERO_RETURN ? NULL : tls_error());
    return (struct slice){decrypted, length};
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)handle, (void)suggested;
    *buffer = uv_buf_init(received, sizeof(received));
}

static void on_read(uv_stream_t *handle, ssize_t count, const uv_buf_t *buffer)
{
    struct stream *stream = handle->data;
    struct slice data = {buffer->base, (size_t)MAX(count, 0)};

    if (count == 0)
        return;
    if (count < 0)
        end(stream, count == UV_EOF ? NULL : uv_strerror((int)count));
    else if (stream->tls)
        data = decrypt(stream, data);
    bool secret = stream->tls && SSL_get_options(stream->tls) & SSL_OP_CLEANSE_PLAINTEXT;
    if (data.length)
        stream->events->on_data(stream->owner, stream, data);
    else
        notify(stream);
    if (secret)
        OPENSSL_cleanse(decrypted, data.length);
}

static void set_option(struct stream *stream, int level, int name, int value)
{
    setsockopt(fd_of(stream), level, name, &value, sizeof(value));
}

static void tune_socket(struct stream *stream)
{
    uv_tcp_nodelay(&stream->tcp, 1);
    uv_tcp_keepalive(&stream->tcp, 1, KEEPALIVE_IDLE_S);
    set_option(stream, IPPROTO_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
    set_option(stream, IPPROTO_TCP, TCP_KEEPCNT, KEEPALIVE_COUNT);
}

void streams_start(void)
{
    uv_prepare_init(uv_default_loop(), &batch_sender);
}

void streams_stop(void)
{
    uv_close((uv_handle_t *)&batch_sender, NULL);
}

struct stream *stream_new(const struct stream_events *events, void *owner)
{
    struct stream *stream = xalloc(sizeof(*stream));

    stream->events = events;
    stream->owner = owner;
    uv_tcp_init(uv_default_loop(), &stream->tcp);
    stream->tcp.data = stream;
    return stream;
}

void stream_adopt(struct stream *stream, int fd)
{
    /* uv_tcp_open() fails only for a descriptor that is invalid or already watched. */
    if (uv_tcp_open(&stream->tcp, fd) < 0)
        abort();
    tune_socket(stream);
}

static void on_connected(uv_connect_t *request, int status)
{
    struct stream *stream = request->handle->data;

    if (status < 0)
        end(stream, uv_strerror(status));
    else
        tune_socket(stream);
    notify(stream);
}

int stream_connect(struct stream *stream, const struct sockaddr *address)
{
    return uv_tcp_connect(&stream->request.connect, &stream->tcp, address, on_connected);
}

void stream_start_tls(struct stream *stream, SSL *tls, struct slice early)
{
    BIO *bio = bio_over(stream);

    SSL_set_bio(tls, bio, bio);
    stream->tls = tls;
    stream->handshaking = true;
    decrypt(stream, early);
}

void stream_set_reading(struct stream *stream, bool wanted)
{
    wanted = wanted && !stream->ended;
    if (wanted == stream->reading)
        return;
    stream->reading = wanted;
    if (wanted)
        uv_read_start(handle_of(stream), on_allocate, on_read);
    else
        uv_read_stop(handle_of(stream));
}

void stream_set_gathering(struct stream *stream, bool wanted)
{
    if (wanted != stream->gathering)
        set_option(stream, SOL_SOCKET, SO_RCVLOWAT, wanted ? (int)STREAM_READ_SIZE : 1);
    stream->gathering = wanted;
}

void stream_write(struct stream *stream, struct slice data)
{
    if (!stream->tls) {
        send_bytes(stream, data);
        return;
    }
    while (data.length && !stream->broken) {
        size_t count = 0;

        stream->broken =
            !SSL_write_ex(stream->tls, data.data, MIN(data.length, sizeof(decrypted)), &count);
        data = slice_from(data, count);
        send_encrypted(stream);
    }
}

bool stream_is_congested(const struct stream *stream)
{
    return stream->tcp.write_queue_size && !stream->broken;
}

static void end_output(struct stream *stream)
{
    if (stream->tls && !stream->handshaking && !stream->broken &&
        !(SSL_get_shutdown(stream->tls) & SSL_SENT_SHUTDOWN)) {
        SSL_shutdown(stream->tls);
        send_encrypted(stream);
    }
    stream_flush(stream);
}

void stream_shutdown(struct stream *stream)
{
    end_output(stream);
    uv_shutdown(&stream->request.shutdown, handle_of(stream), NULL);
}

static void on_closed(uv_handle_t *handle)
{
    struct stream *stream = handle->data;

    SSL_free(stream->tls);
    free(stream);
}

void stream_close(struct stream *stream)
{
    if (!stream)
        return;
    end_output(stream);
    stream->events = NULL;
    stream->reading = false;
    uv_close((uv_handle_t *)&stream->tcp, on_closed);
}

struct sockaddr_storage stream_peer(const struct stream *stream)
{
    struct sockaddr_storage address = {};

    uv_tcp_getpeername(&stream->tcp, (struct sockaddr *)&address, &(int){sizeof(address)});
    return address;
}
