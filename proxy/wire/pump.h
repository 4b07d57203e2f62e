/*
 * Moves one direction of a connection. A handler decides at each message's header; the body then
 * streams, and neighbouring messages that are forwarded leave in one write. Nothing is copied
 * unless the handler has to wait.
 */
#pragma once

#include "proxy/net/stream.h"

struct frame {
    char type;
    size_t length;     /* of the whole body */
    struct slice body; /* as much of it as has arrived */
    bool kept; /* first in the backlog: if it has PUMP_BACKLOG_LIMIT bytes, it stays put while held
                */
};

enum verdict {
    FORWARD,
    FORWARD_BULK, /* and the messages of this type right behind it, without asking */
    DROP,
    COLLECT, /* ask again when more of the body has arrived */
    HOLD,    /* ask again at the next pump_resume() */
};

typedef enum verdict frame_handler(void *context, const struct frame *frame);

/* Reading stops here while a message is held. Until then it goes on, to see the peer close. */
#define PUMP_BACKLOG_LIMIT (64 * KIB)

struct pump {
    struct stream *to;      /* NULL discards */
    frame_handler *handler; /* NULL holds everything */
    void *context;
    bool urgent; /* goes on though the destination is congested */

    bool lost;     /* a length was impossible, so nothing more can be framed */
    bool starved;  /* all that has arrived is dealt with, or is part of an unfinished message */
    bool yielding; /* in the midst of a long backlog, until its owner has let others run */
    size_t bulk;   /* bytes since the last message that was not bulk */

    struct buffer backlog;
    size_t consumed;
    size_t remaining; /* of the messages that are streaming */
    bool dropping;
    bool in_bulk;
    struct slice run; /* forwarded, but not yet written */
};

static inline bool frame_is_whole(const struct frame *frame)
{
    return frame->body.length == frame->length;
}

/* Takes bytes that were just read. */
void pump_feed(struct pump *pump, struct slice data);

/* Goes on with the backlog. Returns whether anything changed. */
bool pump_resume(struct pump *pump);

/* Writes whole messages of our own, after those already forwarded. Empties messages. */
void pump_emit(struct pump *pump, struct buffer *messages);

/* Whether the destination has seen only whole messages, so that one of ours may follow. */
bool pump_is_between_messages(const struct pump *pump);
bool pump_wants_input(const struct pump *pump);

/* For bytes that are not typed messages. */
struct slice pump_backlog(const struct pump *pump);
void pump_consume(struct pump *pump, size_t count);

/* Stops for good. The backlog stays until pump_free(). */
void pump_halt(struct pump *pump);
void pump_free(struct pump *pump);
