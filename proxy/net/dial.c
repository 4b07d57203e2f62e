#include "proxy/net/dial.h"

#include "proxy/config/settings.h"
#include "proxy/net/address.h"
#include "proxy/net/clock.h"
#include "proxy/net/tls.h"

#include <stdlib.h>
#include <sys/param.h>

/*
 * A paused warehouse may take a minute to wake, and is as silent meanwhile as a dead address. So
 * addresses are tried in rounds, each with twice the timeout of the last. One that fails outright
 * is left out of later rounds, and the only one left gets all the time that remains.
 */
#define FIRST_ADDRESS_TIMEOUT_MS 5000
#define DIAL_TIMEOUT_MS 300000

static const char SSL_REQUEST[] = {0, 0, 0, 8, 0x04, (char)0xd2, 0x16, 0x2f};

struct dial {
    enum {
        AWAITING_ADDRESSES,
        AWAITING_CONNECTION,
        AWAITING_TLS_ANSWER,
        AWAITING_HANDSHAKE,
    } state;
    dial_done *done;
    void *owner;
    bool plaintext;
    struct addrinfo *failed_tls; /* under prefer, the address to try again without TLS */
    uint64_t deadline;
    uint64_t address_timeout_ms; /* in this round */
    unsigned references;         /* the timer's, and the resolver's */
    uv_timer_t timer;
    uv_getaddrinfo_t resolver;
    struct addrinfo *addresses;
    struct addrinfo **candidates; /* the addresses that have not failed */
    size_t candidate_count;
    size_t current; /* the candidate being tried */
    struct stream *stream;
    struct buffer answer;
    struct buffer problems;
};

static void try_address(struct dial *dial);

static struct addrinfo *current_address(const struct dial *dial)
{
    return dial->candidates[dial->current];
}

static void unref(struct dial *dial)
{
    if (--dial->references)
        return;
    uv_freeaddrinfo(dial->addresses);
    free(dial->candidates);
    buffer_free(&dial->answer);
    buffer_free(&dial->problems);
    free(dial);
}

static void on_timer_closed(uv_handle_t *timer)
{
    unref(timer->data);
}

void dial_cancel(struct dial *dial)
{
    if (!dial)
        return;
    dial->done = NULL;
    if (dial->state == AWAITING_ADDRESSES)
        uv_cancel((uv_req_t *)&dial->resolver);
    stream_close(dial->stream);
    uv_close((uv_handle_t *)&dial->timer, on_timer_closed);
}

static void finish(struct dial *dial, const char *cause)
{
    dial_done *done = dial->done;
    struct stream *stream = cause ? NULL : dial->stream;
    char *problem =
        cause ? xformat("cannot connect to the warehouse at %s: %s", settings.upstream.text, cause)
              : NULL;

    if (stream)
        dial->stream = NULL;
    dial_cancel(dial);
    done(dial->owner, stream, problem);
    free(problem);
}

static void drop_address(struct dial *dial, const char *cause)
{
    const struct addrinfo *failed = current_address(dial);
    struct sockaddr_storage address = {};

    memcpy(&address, failed->ai_addr, failed->ai_addrlen);
    buffer_printf(&dial->problems, "%s%s", dial->problems.length ? "; " : "", cause);
    if (!endpoint_is_numeric(&settings.upstream))
        buffer_printf(&dial->problems, " (%s)", address_endpoint(&address).host);
    dial->candidate_count--;
    for (size_t i = dial->current; i < dial->candidate_count; i++)
        dial->candidates[i] = dial->candidates[i + 1];
}

static void try_next_address(struct dial *dial, const char *cause)
{
    drop_address(dial, cause);
    try_address(dial);
}

static void on_connection(struct dial *dial)
{
    if (dial->plaintext || current_address(dial) == dial->failed_tls) {
        finish(dial, NULL);
        return;
    }
    dial->state = AWAITING_TLS_ANSWER;
    stream_write(dial->stream, (struct slice){SSL_REQUEST, sizeof(SSL_REQUEST)});
    stream_set_reading(dial->stream, true);
}

/* Bytes that arrive before TLS cannot be trusted, so they are neither kept nor shown. */
static void on_tls_answer(struct dial *dial)
{
    char answer = dial->answer.data[0];

    if (answer != 'S' && answer != 'N') {
        finish(dial, "it answered the request for TLS with an error, or is not PostgreSQL");
    } else if (dial->answer.length > 1) {
        finish(dial, "it sent unencrypted data after its answer to the request for TLS");
    } else if (answer == 'S') {
        dial->state = AWAITING_HANDSHAKE;
        stream_start_tls(dial->stream, tls_for_upstream(), (struct slice){});
    } else if (settings.sslmode == SSLMODE_PREFER) {
        finish(dial, NULL);
    } else {
        finish(dial, "it does not offer TLS; --upstream-sslmode disable would connect without");
    }
}

static void on_handshake_failed(struct dial *dial)
{
    if (settings.sslmode == SSLMODE_PREFER) {
        dial->failed_tls = current_address(dial);
        try_address(dial);
        return;
    }
    char *cause = tls_explain_failure(dial->stream->tls, dial->stream->error);
    finish(dial, cause);
    free(cause);
}

static void on_change(void *owner)
{
    struct dial *dial = owner;
    struct stream *stream = dial->stream;

    if (stream->ended && dial->state == AWAITING_HANDSHAKE)
        on_handshake_failed(dial);
    else if (stream->ended)
        try_next_address(dial, stream->error ? stream->error : "it closed the connection");
    else if (dial->state == AWAITING_CONNECTION)
        on_connection(dial);
    else if (dial->state == AWAITING_TLS_ANSWER && dial->answer.length)
        on_tls_answer(dial);
    else if (dial->state == AWAITING_HANDSHAKE && !stream->handshaking)
        finish(dial, NULL);
}

static void on_data(void *owner, struct stream *stream, struct slice data)
{
    (void)stream;
    buffer_add(&((struct dial *)owner)->answer, data.data, data.length);
    on_change(owner);
}

static uint64_t timeout_ms(const struct dial *dial)
{
    uint64_t remaining = dial->deadline - MIN(now(), dial->deadline);

    return dial->candidate_count == 1 ? remaining : MIN(remaining, dial->address_timeout_ms);
}

static void on_timeout(uv_timer_t *timer)
{
    struct dial *dial = timer->data;

    dial->current++;
    if (now() >= dial->deadline) {
        for (dial->current = 0; dial->candidate_count;)
            drop_address(dial, "timed out");
    }
    try_address(dial);
}

static void try_address(struct dial *dial)
{
    static const struct stream_events events = {on_data, on_change};

    dial->state = AWAITING_CONNECTION;
    dial->answer.length = 0;
    while (dial->candidate_count) {
        if (dial->current == dial->candidate_count) {
            dial->current = 0;
            dial->address_timeout_ms *= 2;
        }
        stream_close(dial->stream);
        dial->stream = stream_new(&events, dial);
        int status = stream_connect(dial->stream, current_address(dial)->ai_addr);
        if (status == 0) {
            uv_timer_start(&dial->timer, on_timeout, timeout_ms(dial), 0);
            return;
        }
        drop_address(dial, uv_strerror(status));
    }
    finish(dial, dial->problems.data);
}

static void on_resolved(uv_getaddrinfo_t *resolver, int status, struct addrinfo *addresses)
{
    struct dial *dial = resolver->data;

    dial->addresses = addresses;
    for (struct addrinfo *address = addresses; address; address = address->ai_next) {
        dial->candidates =
            xgrow(dial->candidates, dial->candidate_count, sizeof(struct addrinfo *));
        dial->candidates[dial->candidate_count++] = address;
    }
    if (status < 0)
        buffer_printf(&dial->problems, "its name does not resolve: %s", uv_strerror(status));
    if (dial->done)
        try_address(dial);
    unref(dial);
}

struct dial *dial_start(const struct sockaddr_storage *only, bool plaintext, dial_done *done,
                        void *owner)
{
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
    const struct endpoint target = only ? address_endpoint(only) : settings.upstream;
    struct dial *dial = xalloc(sizeof(*dial));

    dial->done = done;
    dial->owner = owner;
    dial->plaintext = plaintext || settings.sslmode == SSLMODE_DISABLE;
    dial->deadline = now() + DIAL_TIMEOUT_MS;
    dial->address_timeout_ms = FIRST_ADDRESS_TIMEOUT_MS;
    dial->references = 2;
    dial->timer.data = dial->resolver.data = dial;
    uv_timer_init(uv_default_loop(), &dial->timer);
    if (uv_getaddrinfo(uv_default_loop(), &dial->resolver, on_resolved, target.host, target.port,
                       &hints) < 0) {
        dial->state = AWAITING_CONNECTION;
        dial->references--;
        buffer_add_text(&dial->problems, "its name cannot be looked up");
        uv_timer_start(&dial->timer, on_timeout, 0, 0);
    }
    return dial;
}
