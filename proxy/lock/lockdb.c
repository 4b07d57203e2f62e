#include "proxy/lock/lockdb.h"

#include "proxy/config/settings.h"
#include "proxy/lock/builds.h"
#include "proxy/lock/lockdb_conn.h"
#include "proxy/lock/lockdb_connect.h"
#include "proxy/lock/lockdb_record.h"
#include "proxy/lock/lockdb_sql.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

/* An unused session for model locks stays open this long: enough for dbt's next model to come. */
#define IDLE_SESSION_MS 5000

#define NS_PER_MS 1000000

static_assert(VACUUM_SLOT_LIMIT <= LOCKDB_SESSION_LIMIT, "each slot needs a session");

struct lockdb_session {
    struct lockdb_conn conn;
    uv_timer_t timer; /* renews a model's record, or closes the session if it has no lock */
    bool permanent;
    char tag[32];        /* marks its SQL, so that after reconnecting it can find its old backend */
    bool abandoned_wait; /* that backend may still be waiting */
    struct lock *lock;
    bool asked;   /* the session holds the lock's keys, or will once it is idle */
    bool blocked; /* the database has named a blocker */
    struct lock_holder blocker;
    uint64_t blocked_at;
    bool renews;   /* the SQL that is under way is a renewal */
    char *release; /* SQL that is to follow that renewal */
};

static struct pool {
    struct lockdb_session sessions[LOCKDB_SESSION_LIMIT];
    unsigned count;
    struct lockdb_connector connector;
} pools[LOCK_CLASS_COUNT];

static enum {
    HEALTH_UNKNOWN,
    HEALTH_UP,
    HEALTH_DOWN
} health;
static char process_tag[17]; /* begins every session's tag */

static const char *first_problem(enum lock_class class)
{
    for (unsigned i = 0; i < pools[class].count; i++) {
        if (pools[class].sessions[i].conn.problem)
            return pools[class].sessions[i].conn.problem;
    }
    return NULL;
}

static void report_health(void)
{
    const char *problem = first_problem(LOCK_VACUUM);

    builds_on_reachable(!problem);
    if (!problem)
        problem = first_problem(LOCK_MODEL);
    if (health == (problem ? HEALTH_DOWN : HEALTH_UP))
        return;
    health = problem ? HEALTH_DOWN : HEALTH_UP;
    if (problem)
        event_emit(EVENT_LOCK_DATABASE_DOWN,
                   json_pack("{s:o,s:s}", "reason", log_text(problem), "hint",
                             "until it is back, locks hold only within this replica"));
    else
        event_emit(EVENT_LOCK_DATABASE_UP, NULL);
}

static void mark_unshared(struct lock *lock)
{
    if (!lock->unshared && lock->request.class == LOCK_VACUUM)
        event_emit(EVENT_VACUUM_UNSHARED, json_pack("{s:I,s:o}", "pid", (json_int_t)lock->pid,
                                                    "table", log_text(lock->request.label)));
    lock->unshared = true;
}

static void grant(struct lock *lock)
{
    lock->state = LOCK_HELD;
    lock->granted_at = now();
    lock->on_change(lock);
}

/* Takes over sql. */
static void send_sql(struct lockdb_session *session, char *sql)
{
    lockdb_conn_send(&session->conn, sql);
    free(sql);
}

static void ask_for_lock(struct lockdb_session *session)
{
    session->asked = true;
    send_sql(session, lockdb_sql_acquire(process_tag, session->tag, session->lock));
}

/* Call when the session has answered or ended. */
static void finish_release(struct lockdb_session *session)
{
    if (session->release && session->conn.state == LOCKDB_IDLE)
        lockdb_conn_send(&session->conn, session->release);
    free(session->release);
    session->release = NULL;
    session->renews = false;
}

static void on_session_lost(struct lockdb_session *session)
{
    struct lock *lock = session->lock;

    session->asked = false;
    if (lock->state != LOCK_HELD)
        return;
    mark_unshared(lock);
    event_emit(EVENT_LOCK_LOST,
               json_pack("{s:I,s:o,s:s}", "pid", (json_int_t)lock->pid, "table",
                         log_text(lock->request.label), "hint",
                         lock->request.class == LOCK_VACUUM
                             ? "another replica's VACUUM may overlap this one"
                             : "another replica's build of this model may overlap this one"));
}

/* The permanent sessions show an outage, so that each new session need not find it out slowly. */
static bool is_cut_off(const struct lockdb_session *session)
{
    return session->conn.problem ||
           (!session->permanent && session->conn.state == LOCKDB_AWAITING_CONNECTION &&
            first_problem(LOCK_VACUUM));
}

static void advance(struct lockdb_session *session)
{
    struct lock *lock = session->lock;

    if (!lock)
        return;
    /* A lock that is already held unshared also takes its keys, as soon as it can. */
    if (!session->asked && session->conn.state == LOCKDB_IDLE)
        ask_for_lock(session);
    if (session->asked && session->conn.state == LOCKDB_AWAITING_CONNECTION)
        on_session_lost(session);
    if (lock->state == LOCK_HELD)
        return;
    if (session->conn.state == LOCKDB_IDLE) {
        grant(lock);
    } else if (is_cut_off(session)) {
        mark_unshared(lock);
        grant(lock);
    } else if (session->blocked) {
        lock->on_change(lock);
    }
}

static void on_conn_change(struct lockdb_conn *conn)
{
    struct lockdb_session *session = CONTAINER_OF(conn, struct lockdb_session, conn);

    if (conn->state == LOCKDB_IDLE)
        session->abandoned_wait = false;
    if (conn->state != LOCKDB_AWAITING_RESULT)
        finish_release(session);
    report_health();
    advance(session);
    for (unsigned i = 0; session->permanent && conn->problem && i < pools[LOCK_MODEL].count; i++)
        advance(&pools[LOCK_MODEL].sessions[i]);
}

static void on_record(struct lock *lock, const struct build_record *record)
{
    int64_t time = (int64_t)uv_hrtime();
    int64_t age_ms = MAX(MIN(record->age_ms, time / NS_PER_MS), INT32_MIN);

    lock->has_record = !record->problem;
    if (record->problem)
        event_emit(EVENT_BUILD_NOT_RECORDED,
                   json_pack("{s:o,s:o,s:s}", "table", log_text(lock->request.label), "reason",
                             log_text(record->problem), "hint",
                             "--lock-url must name a database that is not read-only"));
    else if (strcmp(record->process, process_tag) == 0)
        lock->held_elsewhere_until = 0;
    else
        lock->held_elsewhere_until = (uint64_t)(time - age_ms * NS_PER_MS);
}

/* Only records the news, as this is called from within libpq. on_conn_change() follows. */
static void on_conn_notice(struct lockdb_conn *conn, const char *message)
{
    struct lockdb_session *session = CONTAINER_OF(conn, struct lockdb_session, conn);
    struct build_record record;

    if (!session->asked)
        return;
    if (lockdb_sql_read_notice(message, &session->blocker)) {
        session->blocked = session->lock->waited = true;
        session->blocked_at = now();
        session->lock->held_elsewhere_until = UINT64_MAX; /* unless a record tells better */
    } else if (lockdb_record_read(message, &record)) {
        on_record(session->lock, &record);
    }
}

static void on_renewal_due(uv_timer_t *timer)
{
    struct lockdb_session *session = CONTAINER_OF(timer, struct lockdb_session, timer);

    if (!session->asked || !session->lock->has_record || session->conn.state != LOCKDB_IDLE)
        return;
    session->renews = true;
    send_sql(session, lockdb_sql_renew(process_tag, session->tag, session->lock));
}

static void on_idle_timeout(uv_timer_t *timer)
{
    lockdb_conn_close(&CONTAINER_OF(timer, struct lockdb_session, timer)->conn);
    report_health();
}

static struct lockdb_session *add_session(enum lock_class class)
{
    struct pool *pool = &pools[class];

    assert(pool->count < LOCKDB_SESSION_LIMIT);
    struct lockdb_session *session = &pool->sessions[pool->count++];

    session->permanent = class == LOCK_VACUUM;
    snprintf(session->tag, sizeof(session->tag), "%s.%d.%u.", process_tag, (int)class, pool->count);
    session->conn.setup_sql = lockdb_sql_set_up(session->tag, !session->permanent);
    session->conn.on_change = on_conn_change;
    session->conn.on_notice = on_conn_notice;
    lockdb_conn_init(&session->conn, &pool->connector);
    uv_timer_init(uv_default_loop(), &session->timer);
    return session;
}

/* Prefers the session that will be ready soonest, and among equals the first, so others idle. */
static struct lockdb_session *free_session(enum lock_class class)
{
    struct lockdb_session *best = NULL;

    for (unsigned i = 0; i < pools[class].count; i++) {
        struct lockdb_session *session = &pools[class].sessions[i];

        if (!session->lock && (!best || session->conn.state > best->conn.state))
            best = session;
    }
    return best ? best : add_session(class);
}

void lockdb_acquire(struct lock *lock)
{
    if (!settings.lock_url) {
        grant(lock);
        return;
    }
    struct lockdb_session *session = free_session(lock->request.class);

    if (lock->request.class == LOCK_MODEL)
        uv_timer_start(&session->timer, on_renewal_due, RECORD_RENEWAL_MS, RECORD_RENEWAL_MS);
    if (session->conn.state == LOCKDB_CLOSED)
        lockdb_conn_open(&session->conn, NULL, NULL);
    session->lock = lock;
    lock->session = session;
    advance(session);
}

void lockdb_release(struct lock *lock)
{
    struct lockdb_session *session = lock->session;

    if (!session)
        return;
    if (session->asked && session->renews) {
        session->release = lockdb_sql_release(process_tag, lock);
    } else if (session->asked && session->conn.state == LOCKDB_AWAITING_RESULT) {
        session->abandoned_wait = true;
        lockdb_conn_restart(&session->conn);
    } else if (session->asked) {
        send_sql(session, lockdb_sql_release(process_tag, lock));
    }
    session->asked = session->blocked = false;
    session->lock = NULL;
    lock->session = NULL;
    if (!session->permanent)
        uv_timer_start(&session->timer, on_idle_timeout, IDLE_SESSION_MS, 0);
}

bool lockdb_blocker(const struct lock *lock, struct lock_holder *holder)
{
    const struct lockdb_session *session = lock->session;

    if (!session || !session->blocked)
        return false;
    *holder = session->blocker;
    holder->age_ms += now() - session->blocked_at;
    return true;
}

char *lockdb_start(void)
{
    PGconn *connection = NULL;
    bool hopeless;
    uint64_t random;

    if (!settings.lock_url)
        return NULL;
    if (uv_random(NULL, NULL, &random, sizeof(random), 0, NULL) != 0)
        abort();
    snprintf(process_tag, sizeof(process_tag), "%016" PRIx64, random);
    for (unsigned i = 0; i < settings.vacuum_slots; i++)
        add_session(LOCK_VACUUM);

    struct lockdb_session *sessions = pools[LOCK_VACUUM].sessions;
    char *problem = lockdb_connect_first(sessions->conn.setup_sql, &connection, &hopeless);
    if (hopeless) {
        char *message = xformat("--lock-url: %s", problem);

        free(problem);
        return message;
    }
    for (unsigned i = 0; i < settings.vacuum_slots; i++)
        lockdb_conn_open(&sessions[i].conn, i ? NULL : connection, xstrdup(problem));
    report_health();
    free(problem);
    return NULL;
}

/* No session will follow those that were closed while they waited, so one is opened to end them. */
static void end_abandoned_waits(void)
{
    char *sql = lockdb_sql_set_up(process_tag, false);
    PGconn *connection;

    free(lockdb_connect(sql, &connection));
    PQfinish(connection);
    free(sql);
}

void lockdb_stop(void)
{
    bool reachable = !first_problem(LOCK_VACUUM);
    bool abandoned = false;

    for (struct pool *pool = pools; pool < pools + LOCK_CLASS_COUNT; pool++) {
        while (pool->count) {
            struct lockdb_session *session = &pool->sessions[--pool->count];

            abandoned |= session->abandoned_wait;
            lockdb_conn_destroy(&session->conn);
            finish_release(session);
            uv_close((uv_handle_t *)&session->timer, NULL);
        }
    }
    if (abandoned && reachable)
        end_abandoned_waits();
}

bool lockdb_is_up(void)
{
    return health == HEALTH_UP;
}
