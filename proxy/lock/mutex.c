#include "proxy/lock/mutex.h"

#include "proxy/config/settings.h"
#include "proxy/report/log.h"
#include "proxy/report/metrics.h"

#include <stdlib.h>
#include <sys/param.h>
#include <uv.h>

static struct queue queue;

static uint64_t now(void)
{
    return uv_now(uv_default_loop());
}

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

    if (!ticket->granted)
        metrics[METRIC_VACUUM_OLDEST_WAIT] =
            MAX(metrics[METRIC_VACUUM_OLDEST_WAIT], waited_ms / 1000);
    return json_pack(
        "{s:I,s:o,s:o*,s:I,s:o*,s:o*}", "pid", (json_int_t)ticket->pid, "table",
        log_text(ticket->table), "node", log_text(ticket->node), "waited_ms", (json_int_t)waited_ms,
        "ran_ms", ticket->granted ? json_integer((json_int_t)(now() - ticket->granted_at)) : NULL,
        "holder_pid",
        mutex_blocker(ticket, &blocker) && blocker.pid ? json_integer(blocker.pid) : NULL);
}

json_t *mutex_status(void)
{
    const struct place *const lists[] = {queue.holders, queue.waiters};
    json_t *holders = json_array();
    json_t *waiters = json_array();

    metrics[METRIC_VACUUM_OLDEST_WAIT] = 0;
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (const struct place *place = lists[i]; place; place = place->next)
            json_array_append_new(ticket_of(place)->granted ? holders : waiters,
                                  describe(ticket_of(place)));
    }
    metrics[METRIC_VACUUM_RUNNING] = json_array_size(holders);
    metrics[METRIC_VACUUM_WAITING] = json_array_size(waiters);
    return json_pack("{s:i,s:o,s:o}", "slots", (int)settings.vacuum_slots, "holders", holders,
                     "waiters", waiters);
}
