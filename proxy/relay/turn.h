/* One VACUUM's passage through the mutex, as the log and the client are told of it. */
#pragma once

#include "proxy/lock/lock.h"
#include "proxy/wire/conn.h"
#include "rules/vacuum_keys.h"

struct turn {
    struct lock lock;
    struct conn *conn;
    const struct statement *vacuum;
    bool queued; /* it had to wait, and first_blocker is set */
    struct lock_holder first_blocker;
    bool started;
    uint64_t sent_at; /* of the latest attempt */
    uint64_t remind_at;
};

/* Joins the queue. The connection is advanced when there is news. */
struct turn *turn_begin(struct conn *conn, const struct statement *vacuum);

/* Call while it waits. Every 30 s this returns a notice for the client, for the caller to free. */
char *turn_wait(struct turn *turn);

/* Whom it is waiting for, in words. The caller frees them. */
char *turn_describe_wait(const struct turn *turn);

void turn_on_sent(struct turn *turn);

/* Gives up its place. outcome is "ok" or a SQLSTATE; running is false if it ends while waiting. */
void turn_end(struct turn *turn, const char *outcome, bool running);
