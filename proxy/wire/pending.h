/* The requests that the server has yet to answer, each with the owner of its reply. */
#pragma once

#include "proxy/wire/prepared.h"

/* Past this, the client is made to wait. 2 MB. */
#define PENDING_LIMIT 65536

enum owner {
    OWNER_CLIENT,
    OWNER_JOB,
    OWNER_PROBE,
    OWNER_AUDIT,
    OWNER_NOBODY,
};

struct request {
    char type;
    bool answered; /* in part */
    enum owner owner;
    /* When the server confirms the request, name comes to stand for script, or for what source
     * then stands for. Each may be NULL. */
    struct prepared *name;
    struct prepared *source;
    struct script *script;
};

struct pending {
    struct request *ring;
    size_t capacity;
    size_t first;
    size_t count;
    size_t bytes;     /* of the requests' scripts */
    size_t syncs;     /* requests that end in ReadyForQuery */
    size_t copy_ends; /* CopyDone and CopyFail */
    bool copying;     /* the first request is reading COPY data */
    bool skipping;    /* after an error, the server ignores all before the next Sync */
    bool unflushed;   /* the server may be holding back replies */
};

/* Notes any message sent to the server. Takes over the request's references. */
void pending_push(struct pending *pending, struct request request);

/* Notes one message from the server, and says whose it is. */
enum owner pending_on_reply(struct pending *pending, char type);

/* Who would be given a data row. */
enum owner pending_owner(const struct pending *pending);

/*
 * Whether the server has yet to answer only a few of the client's messages that prepare statements
 * and portals. Those run nothing, and if one fails the server skips all that follows in the batch.
 */
bool pending_only_prepares(const struct pending *pending);

size_t pending_count_of(const struct pending *pending, char type);

/* What the name will stand for if every request succeeds. */
struct script *pending_expected_script(const struct pending *pending, const struct prepared *name);

/* Makes the portal stand for nothing, now or when the server confirms its Bind. */
void pending_forget_portal(struct pending *pending, struct prepared *portal);

/* Whether the server is waiting for COPY data that the client has not yet ended. */
bool pending_awaits_copy_data(const struct pending *pending);

void pending_free(struct pending *pending);
