/* A TCP connection that may switch to TLS. */
#pragma once

#include "base/buffer.h"

#include <openssl/ssl.h>
#include <uv.h>

#define STREAM_READ_SIZE (256 * KIB)

struct stream;

/* Both callbacks are called only from the loop, never from within a call to this module. */
struct stream_events {
    /* The bytes are in a buffer that all streams share, and must be used or copied at once. */
    void (*on_data)(void *owner, struct stream *stream, struct slice data);
    /* The stream has connected or drained, or a flag has changed. on_data may bring changes too. */
    void (*on_change)(void *owner);
};

struct stream {
    const struct stream_events *events;
    void *owner;
    SSL *tls;
    bool handshaking;
    bool batching;     /* small writes may wait for the end of the loop's iteration, in a copy */
    bool ended;        /* nothing more will be read */
    bool broken;       /* nothing more can be written; writes are ignored */
    const char *error; /* why it ended, in static storage; NULL after an orderly end */

    uv_tcp_t tcp;
    union {
        uv_connect_t connect;
        uv_shutdown_t shutdown;
    } request;
    bool reading;
    bool gathering;
    struct slice ciphertext; /* not yet given to OpenSSL */
    struct buffer batch;
    struct stream *prev, *next;
};

/* Every stream must be closed between these two calls. */
void streams_start(void);
void streams_stop(void);

struct stream *stream_new(const struct stream_events *events, void *owner);

/* Takes over a connected socket. */
void stream_adopt(struct stream *stream, int fd);

/* Returns a libuv status. */
[[nodiscard]] int stream_connect(struct stream *stream, const struct sockaddr *address);

/* Takes over tls. early is what was already read of the peer's handshake. */
void stream_start_tls(struct stream *stream, SSL *tls, struct slice early);

void stream_set_reading(struct stream *stream, bool wanted);

/* While set, on_data waits until STREAM_READ_SIZE bytes have arrived or the stream has ended. */
void stream_set_gathering(struct stream *stream, bool wanted);

/* Always takes all the data, and copies what the socket will not accept at once. */
void stream_write(struct stream *stream, struct slice data);
bool stream_is_congested(const struct stream *stream);

/* Sends the batch now. Returns true if nothing is queued, so that closing would lose nothing. */
bool stream_flush(struct stream *stream);

/* Shuts the sending side, after the queued data has been written. */
void stream_shutdown(struct stream *stream);

/* Drops what is queued, and frees the stream later. No event follows. Accepts NULL. */
void stream_close(struct stream *stream);

struct sockaddr_storage stream_peer(const struct stream *stream);
