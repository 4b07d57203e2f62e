/* One lock's passage through the lock manager, as the log and the client are told of it. */
#pragma once

#include "parser/script.h"
#include "proxy/lock/lock.h"
#include "proxy/wire/conn.h"

struct lock_wait {
    struct lock lock;
    struct conn *conn;
    const struct statement *statement;
    char *node;
    uint64_t deadline; /* when the wait limit is reached; UINT64_MAX for never */
    uint64_t remind_at;

    bool queued; /* it has had to wait, and that is logged */
    struct lock_holder first_blocker;
    bool started;
    uint64_t sent_at; /* of the latest attempt */
};

/* Joins the queue. The connection is advanced when there is news. Copies all but conn. */
struct lock_wait *lock_wait_begin(struct conn *conn, const struct lock_request *request,
                                  const struct statement *statement, const char *node);

static inline bool lock_wait_is_held(const struct lock_wait *wait)
{
    return wait->lock.state == LOCK_HELD;
}

/* While the statement could not run anyway, others may pass it. It keeps its place in the queue. */
void lock_wait_set_ready(struct lock_wait *wait, bool ready);

/* Call while it waits. Every 30 s this returns a notice for the client, for the caller to free. */
char *lock_wait_remind(struct lock_wait *wait);

/* The error for a client whose wait has reached the deadline. The caller frees it. */
char *lock_wait_describe_limit(const struct lock_wait *wait);

/* The same for the log. */
const char *lock_wait_limit_reason(const struct lock_wait *wait);

void lock_wait_on_sent(struct lock_wait *wait);

/* A model's lock has been granted, and the session now keeps it. */
void lock_wait_on_kept(struct lock_wait *wait);

/* Releases the lock. outcome is "ok" or a SQLSTATE; running is false if it ends while waiting. */
void lock_wait_end(struct lock_wait *wait, const char *outcome, bool running);
