/*
 * Stands in for sockets, TLS, the clock, the thread pool and the log's sink, so that the real
 * connection code runs with no I/O, and an input always runs the same way. The linker prefers
 * these definitions to those in the libraries.
 */
#pragma once

#include "proxy/net/dial.h"

#define BYTES(literal) ((struct slice){literal, sizeof(literal) - 1})

/* The far end of one stream. */
struct peer {
    struct stream *stream; /* NULL unless it is open */
    struct buffer received;
    size_t handled; /* of received */
    struct buffer unread;
    bool saw_end; /* the proxy has closed the stream, or shut its sending side */
};

struct session {
    struct peer client;
    struct peer server;
    dial_done *on_dialled; /* while the proxy is dialling */
    void *dialler;
};

/* Every line that was logged. Whoever uses the world empties this. */
extern struct buffer world_log;

/* A client connects. */
void world_accept(struct session *session);
void world_answer_dial(struct session *session, bool reached, bool tls);

/* Takes a login as far as AuthenticationOk. The server's greeting is for the caller to send. */
void world_log_in(struct session *session);

/* What the proxy is not reading now is kept until world_settle() finds that it is. */
void peer_send(struct peer *peer, struct slice data);
void peer_send_message(struct peer *peer, char type, struct slice body);

/* Returns the type of the next whole message that the peer has received, or 0. */
char peer_take_message(struct peer *peer, struct slice *body);

void peer_end(struct peer *peer, bool reset);
void peer_toggle_congestion(struct peer *peer);
void peer_notify(const struct peer *peer);

void world_pass_time(uint64_t ms);
void world_finish_work(void);

/* Call after each event. Returns whether anything moved. */
bool world_settle(struct session *session);
