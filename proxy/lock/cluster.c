#include "proxy/lock/cluster.h"

#include "proxy/config/settings.h"
#include "proxy/lock/link.h"
#include "proxy/lock/url.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"
#include "proxy/observe/metrics.h"

#include <assert.h>
#include <stdlib.h>

struct seat {
    struct link link;
    struct tenant *tenant;
    bool asked; /* the session holds the tenant's locks, or will once it is idle */
};

static struct seat seats[VACUUM_SLOT_LIMIT];
static unsigned seat_count;

static void report_health(void)
{
    const char *problem = NULL;

    for (unsigned i = 0; i < seat_count && !problem; i++)
        problem = seats[i].link.problem;
    if (metrics[METRIC_LOCK_DATABASE_UP] == !problem)
        return;
    metrics[METRIC_LOCK_DATABASE_UP] = !problem;
    if (problem)
        log_event(LEVEL_ERROR, "lock_database_down",
                  json_pack("{s:o,s:s}", "reason", log_text(problem), "hint",
                            "until it is back, VACUUMs take turns only within this replica"));
    else
        log_event(LEVEL_INFO, "lock_database_up", NULL);
}

static void admit(struct tenant *tenant)
{
    if (!tenant->admitted) {
        tenant->admitted = true;
        tenant->on_change(tenant);
    }
}

static void advance(struct seat *seat)
{
    struct tenant *tenant = seat->tenant;

    /* A tenant that was let through, or whose locks were lost, takes them when it can. */
    if (tenant && !seat->asked && seat->link.state == LINK_IDLE) {
        char *sql = advisory_acquire_sql(tenant->claims, tenant->pid, tenant->table);

        seat->asked = true;
        link_send(&seat->link, sql);
        free(sql);
    }
    if (seat->link.state == LINK_AWAITING_CONNECTION && seat->asked) {
        seat->asked = false;
        if (tenant && tenant->admitted)
            log_event(LEVEL_ERROR, "lock_lost",
                      json_pack("{s:I,s:o,s:s}", "pid", (json_int_t)tenant->pid, "table",
                                log_text(tenant->table), "hint",
                                "another replica's VACUUM may overlap this one"));
    }
    if (tenant && (seat->link.problem || seat->link.state == LINK_IDLE))
        admit(tenant);
    else if (tenant && tenant->blocked)
        tenant->on_change(tenant);
}

static void on_link_change(struct link *link)
{
    report_health();
    advance(CONTAINER_OF(link, struct seat, link));
}

static void on_link_notice(struct link *link, const char *message)
{
    struct tenant *tenant = CONTAINER_OF(link, struct seat, link)->tenant;

    /* on_link_change() follows, and it is not safe to act from within libpq. */
    if (tenant && advisory_read_notice(message, &tenant->blocker)) {
        tenant->blocked = true;
        tenant->blocked_at = now();
    }
}

static char *connect_first(PGconn **connection, bool *hopeless)
{
    char *problem = url_check();

    *hopeless = problem;
    if (!problem)
        problem = url_connect(connection);
    if (problem && !*hopeless && !url_is_unreachable()) {
        /* It may have come up just now, or be full for a moment. If not, it is refusing us. */
        free(problem);
        problem = url_connect(connection);
        *hopeless = problem && !strstr(problem, "too many") && !strstr(problem, "connection slots");
    }
    return problem;
}

char *cluster_start(void)
{
    PGconn *connection = NULL;
    bool hopeless;

    if (!settings.lock_url)
        return NULL;
    char *problem = connect_first(&connection, &hopeless);
    if (hopeless) {
        char *message = xformat("--lock-url: %s", problem);

        free(problem);
        return message;
    }
    for (; seat_count < settings.vacuum_slots; seat_count++) {
        struct link *link = &seats[seat_count].link;

        link->on_change = on_link_change;
        link->on_notice = on_link_notice;
        link_start(link, seat_count ? NULL : connection, xstrdup(problem));
    }
    metrics[METRIC_LOCK_DATABASE_CONFIGURED] = 1;
    metrics[METRIC_LOCK_DATABASE_UP] = problem != NULL; /* so that either state is logged */
    report_health();
    free(problem);
    return NULL;
}

void cluster_stop(void)
{
    while (seat_count)
        link_stop(&seats[--seat_count].link);
}

void cluster_join(struct tenant *tenant)
{
    struct seat *seat = NULL;

    if (!seat_count) {
        admit(tenant);
        return;
    }
    for (unsigned i = 0; i < seat_count; i++) {
        if (!seats[i].tenant && (!seat || seat->link.state == LINK_AWAITING_CONNECTION))
            seat = &seats[i];
    }
    assert(seat);
    seat->tenant = tenant;
    tenant->seat = seat;
    advance(seat);
}

void cluster_leave(struct tenant *tenant)
{
    struct seat *seat = tenant->seat;

    if (!seat)
        return;
    /* libpq can cancel a wait only by blocking. Closing the session does it too. */
    if (seat->asked && seat->link.state == LINK_AWAITING_RESULT)
        link_restart(&seat->link);
    else if (seat->asked)
        link_send(&seat->link, ADVISORY_RELEASE_SQL);
    seat->asked = false;
    seat->tenant = NULL;
    tenant->seat = NULL;
}
