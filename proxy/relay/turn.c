#include "proxy/relay/turn.h"

#include "proxy/net/clock.h"

#include <inttypes.h>
#include <stdlib.h>

/* Also keeps alive a driver whose timeout covers each read, as redshift_connector's does. */
#define REMINDER_MS 30000

/* Takes over fields. holder may be NULL. */
static void log_turn(const struct turn *turn, enum event event, const struct lock_holder *holder,
                     json_t *fields)
{
    json_t *all = json_pack("{s:o}", "table", log_text(turn->lock.request.label));

    json_object_update_new(all, fields);
    if (holder && holder->pid) {
        json_object_update_new(all, json_pack("{s:I,s:o}", "holder_pid", (json_int_t)holder->pid,
                                              "holder_table", log_text(holder->label)));
    }
    conn_emit(turn->conn, event, all);
}

static json_int_t waited_ms(const struct turn *turn, uint64_t until)
{
    return (json_int_t)(until - turn->lock.requested_at);
}

static void on_lock_change(struct lock *lock)
{
    conn_advance(CONTAINER_OF(lock, struct turn, lock)->conn);
}

struct turn *turn_begin(struct conn *conn, const struct statement *vacuum)
{
    struct turn *turn = xalloc(sizeof(*turn));

    turn->conn = conn;
    turn->vacuum = vacuum;
    turn->remind_at = now() + REMINDER_MS;
    turn->lock = (struct lock){
        .on_change = on_lock_change,
        .pid = conn->pid,
        .request = vacuum_lock_request(vacuum),
        .node = conn->node,
        .database = conn->database,
    };
    lock_acquire(&turn->lock);
    return turn;
}

char *turn_describe_wait(const struct turn *turn)
{
    struct lock_holder holder;

    if (turn->lock.state == LOCK_HELD)
        return xstrdup("a VACUUM that did not come through ddlgate");
    if (!lock_blocker(&turn->lock, &holder) || !holder.pid)
        return xstrdup("the mutex that it shares with other replicas");
    return xformat("the VACUUM of %s by pid %" PRIu32 ", running for %" PRIu64 " s", holder.label,
                   holder.pid, holder.age_ms / 1000);
}

char *turn_wait(struct turn *turn)
{
    struct lock_holder holder = {0};
    bool known = lock_blocker(&turn->lock, &holder);

    if (known && !turn->queued) {
        turn->queued = true;
        log_turn(turn, EVENT_VACUUM_QUEUED, &holder, NULL);
    }
    if (!turn->first_blocker.pid)
        turn->first_blocker = holder;
    if (now() < turn->remind_at)
        return NULL;

    turn->remind_at = now() + REMINDER_MS;
    log_turn(turn, EVENT_VACUUM_WAITING, &holder,
             json_pack("{s:I,s:o*}", "waited_ms", waited_ms(turn, now()), "holder_age_ms",
                       holder.pid ? json_integer((json_int_t)holder.age_ms) : NULL));
    char *blocker = turn_describe_wait(turn);
    char *notice = xformat("this VACUUM is waiting for %s", blocker);
    free(blocker);
    return notice;
}

void turn_on_sent(struct turn *turn)
{
    turn->sent_at = now();
    if (turn->started)
        return;
    turn->started = true;
    log_turn(turn, EVENT_VACUUM_STARTED, &turn->first_blocker,
             json_pack("{s:o*,s:I}", "statement", log_sql(turn->vacuum->redacted), "waited_ms",
                       waited_ms(turn, now())));
}

void turn_end(struct turn *turn, const char *outcome, bool running)
{
    uint64_t ran_ms = running ? now() - turn->sent_at : 0;
    json_int_t waited = waited_ms(turn, now() - ran_ms);

    log_turn(turn, running ? EVENT_VACUUM_FINISHED : EVENT_VACUUM_CANCELLED, NULL,
             json_pack("{s:o,s:I,s:o*}", "outcome", log_text(outcome), "waited_ms", waited,
                       "ran_ms", running ? json_integer((json_int_t)ran_ms) : NULL));
    lock_release(&turn->lock);
    lock_request_free(&turn->lock.request);
    free(turn);
}
