#include "proxy/wire/pending.h"

#include "proxy/wire/message.h"

#include <stdlib.h>

#define USUAL_CAPACITY 8

static struct request *at(const struct pending *pending, size_t index)
{
    if (index >= pending->count)
        return NULL;
    return &pending->ring[(pending->first + index) & (pending->capacity - 1)];
}

static bool ends_in_ready(char type)
{
    return type == MSG_QUERY || type == MSG_FUNCTION_CALL || type == MSG_SYNC;
}

static bool is_extended(char type)
{
    return type == MSG_PARSE || type == MSG_BIND || type == MSG_DESCRIBE || type == MSG_EXECUTE ||
           type == MSG_CLOSE;
}

static bool ends_copy(char type)
{
    return type == MSG_COPY_DONE || type == MSG_COPY_FAIL;
}

static void release(const struct request *request)
{
    prepared_close(request->name);
    prepared_close(request->source);
    script_unref(request->script);
}

static void resize(struct pending *pending, size_t capacity)
{
    struct request *ring = xalloc(capacity * sizeof(*ring));

    for (size_t i = 0; i < pending->count; i++)
        ring[i] = *at(pending, i);
    free(pending->ring);
    pending->ring = ring;
    pending->capacity = capacity;
    pending->first = 0;
}

static size_t bytes_of(const struct request *request)
{
    return request->script ? script_size(request->script) : 0;
}

static void pop(struct pending *pending)
{
    const struct request *head = at(pending, 0);

    pending->count--;
    pending->syncs -= ends_in_ready(head->type);
    pending->copy_ends -= ends_copy(head->type);
    pending->bytes -= bytes_of(head);
    release(head);
    pending->copying = false;
    pending->first++;
    if (!pending->count && pending->capacity > USUAL_CAPACITY)
        resize(pending, USUAL_CAPACITY);
}

void pending_push(struct pending *pending, struct request request)
{
    char type = request.type;

    if (type == MSG_FLUSH || type == MSG_SYNC)
        pending->unflushed = false;
    if (type == MSG_SYNC)
        pending->skipping = false;
    /* With nothing outstanding, a CopyDone is left over from a COPY that failed. */
    bool matters = is_extended(type) || ends_in_ready(type) || (ends_copy(type) && pending->count);
    /* Among COPY data, a Sync is ignored and any other request ends the session. */
    if (!matters || pending->skipping || (pending_awaits_copy_data(pending) && !ends_copy(type))) {
        release(&request);
        return;
    }
    if (pending->count == pending->capacity)
        resize(pending, pending->capacity ? pending->capacity * 2 : USUAL_CAPACITY);
    pending->count++;
    pending->syncs += ends_in_ready(type);
    pending->copy_ends += ends_copy(type);
    pending->bytes += bytes_of(&request);
    *at(pending, pending->count - 1) = request;
    pending->unflushed = !ends_in_ready(type);
}

/*
 * The server ignores a Sync that it reads among COPY data. If the COPY fails, nothing tells us how
 * far it had read, so we assume that it ignored them all, and let on_ready() take any surprise.
 */
static void end_copy(struct pending *pending)
{
    pending->copying = false;
    for (struct request *next; (next = at(pending, 1));) {
        struct request behind = *next;

        if (behind.type != MSG_SYNC && !ends_copy(behind.type))
            return;
        *next = *at(pending, 0);
        *at(pending, 0) = behind;
        pop(pending);
        if (ends_copy(behind.type))
            return;
    }
}

static void skip_to_sync(struct pending *pending)
{
    while (pending->count && at(pending, 0)->type != MSG_SYNC)
        pop(pending);
    pending->skipping = !pending->count;
}

static enum owner on_ready(struct pending *pending)
{
    const struct request *head = at(pending, 0);

    pending->skipping = false;
    /* A Query always has some other reply first, so this answers a Sync that end_copy() dropped. */
    if (!head || !(head->type == MSG_SYNC || (ends_in_ready(head->type) && head->answered)))
        return OWNER_CLIENT;
    enum owner owner = head->owner;
    pop(pending);
    return owner;
}

static bool completes(char request, char reply)
{
    switch (request) {
    case MSG_PARSE:
        return reply == MSG_PARSE_COMPLETE;
    case MSG_BIND:
        return reply == MSG_BIND_COMPLETE;
    case MSG_CLOSE:
        return reply == MSG_CLOSE_COMPLETE;
    case MSG_DESCRIBE:
        return reply == MSG_ROW_DESCRIPTION || reply == MSG_NO_DATA;
    case MSG_EXECUTE:
        return reply == MSG_COMMAND_COMPLETE || reply == MSG_EMPTY_QUERY ||
               reply == MSG_PORTAL_SUSPENDED;
    default:
        return false;
    }
}

static void on_answer(struct pending *pending, char type)
{
    if (pending->copying && (type == MSG_ERROR || type == MSG_COMMAND_COMPLETE))
        end_copy(pending);
    pending->copying |= type == MSG_COPY_IN || type == MSG_COPY_BOTH;

    struct request *head = at(pending, 0);
    head->answered = true;
    if (type == MSG_ERROR && is_extended(head->type)) {
        skip_to_sync(pending);
    } else if (completes(head->type, type)) {
        prepared_set_script(head->name, head->source ? head->source->script : head->script);
        pop(pending);
    }
}

enum owner pending_on_reply(struct pending *pending, char type)
{
    enum owner owner = pending_owner(pending);

    if (type == MSG_NOTIFICATION || type == MSG_PARAMETER_STATUS)
        return OWNER_CLIENT;
    if (type == MSG_READY)
        owner = on_ready(pending);
    else if (pending->count && type != MSG_NOTICE)
        on_answer(pending, type);
    /* The end of a COPY that never began, or had already failed, has no reply. */
    while (pending->count && ends_copy(at(pending, 0)->type))
        pop(pending);
    return owner;
}

enum owner pending_owner(const struct pending *pending)
{
    return pending->count ? at(pending, 0)->owner : OWNER_CLIENT;
}

bool pending_only_prepares(const struct pending *pending)
{
    if (pending->count > USUAL_CAPACITY)
        return false;
    for (size_t i = 0; i < pending->count; i++) {
        const struct request *request = at(pending, i);

        if (request->owner != OWNER_CLIENT || !is_extended(request->type) ||
            request->type == MSG_EXECUTE)
            return false;
    }
    return true;
}

size_t pending_count_of(const struct pending *pending, char type)
{
    size_t count = 0;

    for (size_t i = 0; i < pending->count; i++)
        count += at(pending, i)->type == type;
    return count;
}

struct script *pending_expected_script(const struct pending *pending, const struct prepared *name)
{
    for (size_t i = pending->count; i--;) {
        const struct request *request = at(pending, i);

        if (request->name != name)
            continue;
        if (!request->source)
            return request->script;
        name = request->source;
    }
    return name->script;
}

void pending_forget_portal(struct pending *pending, struct prepared *portal)
{
    for (size_t i = pending->count; i--;) {
        struct request *request = at(pending, i);

        if (request->name == portal) {
            prepared_close(request->source);
            request->source = NULL;
            return;
        }
    }
    prepared_set_script(portal, NULL);
}

bool pending_awaits_copy_data(const struct pending *pending)
{
    return pending->copying && !pending->copy_ends;
}

void pending_free(struct pending *pending)
{
    while (pending->count)
        pop(pending);
    free(pending->ring);
    *pending = (struct pending){};
}
