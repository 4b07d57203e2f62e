#include "proxy/lock/mutex.h"

#include "proxy/config/settings.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/observe/metrics.h"

#include <stdlib.h>
#include <sys/param.h>

static struct queue queue;

static struct ticket *ticket_of(const struct place *place)
{
    return CONTAINER_OF(place, struct ticket, place);
}

static void on_tenant_change(struct tenant *tenant)
{
    struct ticket *ticket = CONTAINER_OF(tenant, struct ticket, tenant);

    if (tenant->admitted && !ticket->granted) {
        ticket->granted = true;
        ticket->granted_at = now();
    }
    ticket->on_change(ticket);
}

static void admit_waiters(void)
{
    /* One that is admitted may leave at once. Looping, not recursing, keeps the stack flat. */
    static bool admitting;

    if (admitting)
        return;
    admitting = true;
    for (struct place *place; (place = queue_admit(&queue));)
        cluster_join(&ticket_of(place)->tenant);
    admitting = false;
}

void mutex_join(struct ticket *ticket, const struct statement *vacuum)
{
    ticket->joined_at = now();
    ticket->place.claims = claims_of(vacuum);
    ticket->tenant = (struct tenant){
        .claims = &ticket->place.claims,
        .pid = ticket->pid,
        .table = ticket->table,
        .on_change = on_tenant_change,
    };
    queue.slots = settings.vacuum_slots;
    queue_join(&queue, &ticket->place);
    admit_waiters();
}

void mutex_leave(struct ticket *ticket)
{
    cluster_leave(&ticket->tenant);
    queue_leave(&queue, &ticket->place);
    free(ticket->place.claims.items);
    admit_waiters();
}

bool mutex_blocker(const struct ticket *ticket, struct holder *holder)
{
    const struct place *place = &ticket->place;

    if (!place->holding)
        place = queue_blocker(&queue, place);
    if (!place || ticket->granted)
        return false;

    const struct ticket *ahead = ticket_of(place);
    if (ahead->granted) {
        *holder = (struct holder){.pid = ahead->pid, .age_ms = now() - ahead->granted_at};
        snprintf(holder->table, sizeof(holder->table), "%s", ahead->table);
    } else if (ahead->tenant.blocked) {
        *holder = ahead->tenant.blocker;
        holder->age_ms += now() - ahead->tenant.blocked_at;
    } else {
        *holder = (struct holder){0};
        return ahead != ticket;
    }
    return true;
}

static json_t *describe(const struct ticket *ticket)
{
    uint64_t waited_ms = (ticket->granted ? ticket->granted_at : now()) - ticket->joined_at;
    struct holder blocker;

    return json_pack(
        "{s:I,s:o,s:o*,s:I,s:o*,s:o*}", "pid", (json_int_t)ticket->pid, "table",
        log_text(ticket->table), "node", log_text(ticket->node), "waited_ms", (json_int_t)waited_ms,
        "ran_ms", ticket->granted ? json_integer((json_int_t)(now() - ticket->granted_at)) : NULL,
        "holder_pid",
        mutex_blocker(ticket, &blocker) && blocker.pid ? json_integer(blocker.pid) : NULL);
}

/* Holders, then waiters. NULL starts the walk, and ends it. */
static const struct place *next_place(const struct place *place)
{
    if (!place)
        return queue.holders ? queue.holders : queue.waiters;
    return place->next || !place->holding ? place->next : queue.waiters;
}

json_t *mutex_status(void)
{
    json_t *holders = json_array();
    json_t *waiters = json_array();

    for (const struct place *place = NULL; (place = next_place(place));)
        json_array_append_new(ticket_of(place)->granted ? holders : waiters,
                              describe(ticket_of(place)));
    return json_pack("{s:i,s:o,s:o}", "slots", (int)settings.vacuum_slots, "holders", holders,
                     "waiters", waiters);
}

void mutex_update_gauges(void)
{
    uint64_t oldest = now();

    metrics[METRIC_VACUUM_RUNNING] = metrics[METRIC_VACUUM_WAITING] = 0;
    for (const struct place *place = NULL; (place = next_place(place));) {
        const struct ticket *ticket = ticket_of(place);

        metrics[ticket->granted ? METRIC_VACUUM_RUNNING : METRIC_VACUUM_WAITING]++;
        if (!ticket->granted)
            oldest = MIN(oldest, ticket->joined_at);
    }
    metrics[METRIC_VACUUM_OLDEST_WAIT] = (now() - oldest) / 1000;
}
