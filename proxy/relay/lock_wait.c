#include "proxy/relay/lock_wait.h"

#include "proxy/config/settings.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"

#include <inttypes.h>
#include <stdlib.h>

/* Also keeps alive a driver whose timeout covers each read, as redshift_connector's does. */
#define REMINDER_MS 30000

static bool is_for_model(const struct lock_wait *wait)
{
    return wait->lock.request.class == LOCK_MODEL;
}

static uint64_t limit_ms(const struct lock_wait *wait)
{
    if (wait->lock.request.must_not_fail)
        return 0;
    return is_for_model(wait) ? settings.rules.build_wait_limit_ms : settings.vacuum_wait_limit_ms;
}

/* Takes over fields. holder may be NULL. */
static void emit(const struct lock_wait *wait, enum event event, const struct lock_holder *holder,
                 json_t *fields)
{
    json_t *all = json_pack("{s:o*,s:o}", "node", log_text(wait->node), "table",
                            log_text(wait->lock.request.label));

    json_object_update_new(all, fields);
    if (holder && holder->pid) {
        json_object_update_new(all, json_pack("{s:I,s:o}", "holder_pid", (json_int_t)holder->pid,
                                              "holder_table", log_text(holder->label)));
    }
    conn_emit(wait->conn, event, all);
}

static json_int_t waited_ms(const struct lock_wait *wait, uint64_t until)
{
    return (json_int_t)(until - wait->lock.requested_at);
}

static void on_lock_change(struct lock *lock)
{
    conn_advance(CONTAINER_OF(lock, struct lock_wait, lock)->conn);
}

struct lock_wait *lock_wait_begin(struct conn *conn, const struct lock_request *request,
                                  const struct statement *statement, const char *node)
{
    struct lock_wait *wait = xalloc(sizeof(*wait));

    wait->conn = conn;
    statement_keep(&wait->statement, statement);
    wait->node = xstrdup(node);
    wait->remind_at = now() + REMINDER_MS;
    wait->lock = (struct lock){
        .request = lock_request_copy(request),
        .pid = conn->pid,
        .node = wait->node,
        .database = conn->database,
        .on_change = on_lock_change,
    };
    wait->deadline = limit_ms(wait) ? now() + limit_ms(wait) : UINT64_MAX;
    /* The lock manager serves every database of the warehouse. */
    if (is_for_model(wait))
        wait->lock.request.keys.items[0].key =
            lock_key_hash(request->keys.items[0].key, slice_of(conn->database));
    lock_acquire(&wait->lock);
    return wait;
}

void lock_wait_set_ready(struct lock_wait *wait, bool ready)
{
    if (!ready && wait->lock.state == LOCK_HELD)
        lock_yield(&wait->lock);
    else if (ready && wait->lock.state == LOCK_YIELDED)
        lock_resume(&wait->lock);
}

/* For the client, which may not learn what goes on in another database. The caller frees it. */
static char *describe_blocker(const struct lock_wait *wait)
{
    struct lock_holder holder;

    if (wait->lock.state == LOCK_HELD)
        return xstrdup("a VACUUM that did not come through ddlgate");
    if (wait->lock.state == LOCK_YIELDED)
        return xstrdup("a lock on its table");
    if (!lock_blocker(&wait->lock, &holder) || !holder.pid)
        return xstrdup(is_for_model(wait) ? "a lock that it shares with other replicas"
                                          : "the mutex that it shares with other replicas");
    return xformat("the %s of %s by pid %" PRIu32 ", running for %" PRIu64 " s",
                   is_for_model(wait) ? "build" : "VACUUM",
                   holder.same_database ? holder.label : "a table in another database", holder.pid,
                   holder.age_ms / 1000);
}

char *lock_wait_describe_limit(const struct lock_wait *wait)
{
    char *blocker = describe_blocker(wait);
    char *text =
        xformat("gave up after %g s (%s) of waiting for %s", (double)limit_ms(wait) / 1e3,
                is_for_model(wait) ? "--build-wait-limit" : "--vacuum-wait-limit", blocker);

    free(blocker);
    return text;
}

const char *lock_wait_limit_reason(const struct lock_wait *wait)
{
    return is_for_model(wait) ? "it waited past --build-wait-limit"
                              : "it waited past --vacuum-wait-limit";
}

static void emit_waiting(const struct lock_wait *wait, const struct lock_holder *holder)
{
    emit(wait, is_for_model(wait) ? EVENT_MODEL_WAITING : EVENT_VACUUM_WAITING, holder,
         json_pack("{s:I,s:o*}", "waited_ms", waited_ms(wait, now()), "holder_age_ms",
                   holder->pid ? json_integer((json_int_t)holder->age_ms) : NULL));
}

char *lock_wait_remind(struct lock_wait *wait)
{
    struct lock_holder holder = {};
    bool waits = wait->lock.state == LOCK_YIELDED || lock_blocker(&wait->lock, &holder);

    if (waits && !wait->queued) {
        wait->queued = true;
        if (is_for_model(wait))
            emit_waiting(wait, &holder);
        else
            emit(wait, EVENT_VACUUM_QUEUED, &holder, NULL);
    }
    if (!wait->first_blocker.pid)
        wait->first_blocker = holder;
    if (now() < wait->remind_at)
        return NULL;

    wait->remind_at = now() + REMINDER_MS;
    emit_waiting(wait, &holder);
    char *blocker = describe_blocker(wait);
    char *notice =
        xformat("this %s is waiting for %s", is_for_model(wait) ? "model" : "VACUUM", blocker);
    free(blocker);
    return notice;
}

void lock_wait_on_sent(struct lock_wait *wait)
{
    wait->sent_at = now();
    if (wait->started)
        return;
    wait->started = true;

    char *redacted = statement_redacted(wait->statement);
    emit(wait, EVENT_VACUUM_STARTED, &wait->first_blocker,
         json_pack("{s:o*,s:I}", "statement", log_sql(redacted), "waited_ms",
                   waited_ms(wait, now())));
    free(redacted);
}

void lock_wait_on_kept(struct lock_wait *wait)
{
    if (wait->queued)
        emit(wait, EVENT_MODEL_WAITED, &wait->first_blocker,
             json_pack("{s:I}", "waited_ms", waited_ms(wait, now())));
    wait->queued = false;
    statement_keep(&wait->statement, NULL);
}

static void emit_vacuum_end(const struct lock_wait *wait, const char *outcome, bool running)
{
    uint64_t ran_ms = running ? now() - wait->sent_at : 0;

    emit(wait, running ? EVENT_VACUUM_FINISHED : EVENT_VACUUM_CANCELLED, NULL,
         json_pack("{s:o,s:I,s:o*}", "outcome", log_text(outcome), "waited_ms",
                   waited_ms(wait, now() - ran_ms), "ran_ms",
                   running ? json_integer((json_int_t)ran_ms) : NULL));
}

void lock_wait_end(struct lock_wait *wait, const char *outcome, bool running)
{
    if (!is_for_model(wait))
        emit_vacuum_end(wait, outcome, running);
    else if (wait->queued)
        emit(wait, EVENT_WAIT_ENDED, NULL, NULL);
    lock_release(&wait->lock);
    lock_request_free(&wait->lock.request);
    statement_keep(&wait->statement, NULL);
    free(wait->node);
    free(wait);
}
