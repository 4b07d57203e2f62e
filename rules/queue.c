#include "rules/queue.h"

#include <utlist.h>

void queue_join(struct queue *queue, struct place *place)
{
    place->holding = false;
    DL_APPEND(queue->waiters, place);
}

void queue_leave(struct queue *queue, struct place *place)
{
    struct place **list = place->holding ? &queue->holders : &queue->waiters;

    DL_DELETE(*list, place);
    queue->held -= place->holding;
    place->holding = false;
}

/* Searches the list up to the place itself, if it is on it. */
static const struct place *first_conflict(const struct place *list, const struct place *place)
{
    for (; list && list != place; list = list->next) {
        if (claims_conflict(&list->claims, &place->claims))
            return list;
    }
    return NULL;
}

struct place *queue_admit(struct queue *queue)
{
    struct place *place;

    if (queue->held >= queue->slots)
        return NULL;
    DL_FOREACH (queue->waiters, place) {
        /* Nobody takes what an earlier waiter needs, or that one could wait for ever. */
        if (first_conflict(queue->holders, place) || first_conflict(queue->waiters, place))
            continue;
        DL_DELETE(queue->waiters, place);
        DL_APPEND(queue->holders, place);
        place->holding = true;
        queue->held++;
        return place;
    }
    return NULL;
}

const struct place *queue_blocker(const struct queue *queue, const struct place *waiter)
{
    const struct place *conflict = first_conflict(queue->holders, waiter);

    return conflict ? conflict : queue->holders;
}
