/*
 * Stands in for sockets, TLS, the clock, the thread pool and the log's sink, so that the real
 * connection code runs with no I/O, and an input always runs the same way. The linker prefers
 * these definitions to those in the libraries.
 */
#pragma once

#include "proxy/net/dial.h"

/* The far end of one stream. */
struct peer {
    struct stream *stream; /* NULL unless it is open */
    struct buffer received;
    size_t handled; /* of received */
    struct buffer unread;
};

struct session {
    struct peer client;
    struct peer server;
    dial_done *on_dialled; /* while the proxy is dialling */
    void *dialler;
};

/* A client connects. */
void world_accept(struct session *session);
void world_answer_dial(struct session *session, bool reached, bool tls);

/* What the proxy is not reading now is kept until world_settle() finds that it is. */
void peer_send(struct peer *peer, struct slice data);
void peer_end(struct peer *peer, bool reset);
void peer_toggle_congestion(struct peer *peer);
void peer_notify(const struct peer *peer);

void world_pass_time(uint64_t ms);
void world_finish_work(void);

/* Call after each event. Returns whether anything moved. */
bool world_settle(struct session *session);
