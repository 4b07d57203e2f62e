#include "proxy/audit/audit.h"

#include "proxy/audit/judge.h"
#include "proxy/net/clock.h"

#include <stdlib.h>
#include <utlist.h>

/* A service judges a run after this much quiet, and in any case this long after a loss. */
#define QUIET_MS 5000
#define OVERDUE_MS (UINT64_C(3600) * 1000)
#define TICK_MS 250

/*
 * With one thread, each model's connection is the last to leave. So that a long list is not checked
 * after every model, that connection waits a moment for the next. DROP DATABASE waits for 5 s.
 */
#define SHORT_LIST 64
#define LINGER_MS 1000

struct audit_run {
    char *key;
    struct ledger ledger;
    struct audit_member *members;
    size_t staying; /* members whose clients have not left */
    size_t busy;
    size_t checks; /* that are with the server */
    struct audit_member *lingering;
    uint64_t linger_until;

    uint64_t active_at;
    uint64_t checked_at; /* when the latest check of everything began */
    bool changed;        /* since then */
    bool wants_check;    /* from any member, at once */
    bool judged;         /* since the latest change or check */
    UT_hash_handle hh;
};

static struct audit_run *runs;
static uv_timer_t ticker;
static bool judges_by_itself;
static bool hurries;

static void free_if_unused(struct audit_run *run)
{
    if (run->members || run->ledger.doubts)
        return;
    HASH_DEL(runs, run);
    free(run->key);
    free(run);
}

static void end_linger(struct audit_run *run)
{
    if (run->lingering)
        conn_wake_at(run->lingering->conn, now());
    run->lingering = NULL;
}

static void ask_for_check(struct audit_run *run)
{
    const struct audit_member *member;

    run->wants_check = true;
    DL_FOREACH (run->members, member) {
        if (!member->busy && !member->leaving)
            conn_wake_at(member->conn, now());
    }
}

static void judge_quiet_run(struct audit_run *run)
{
    if (run->changed && run->members) {
        ask_for_check(run);
        return;
    }
    /* If the last member could not check, the next run's will. */
    if (run->changed)
        judge_postpone(&run->ledger);
    else
        judge(&run->ledger, UINT64_MAX, false);
    run->judged = true;
}

static void judge_if_due(struct audit_run *run)
{
    uint64_t overdue_at = run->ledger.doubts->noted_at + OVERDUE_MS;

    if (!run->judged && !run->busy && now() >= run->active_at + QUIET_MS)
        judge_quiet_run(run);
    else if (run->checked_at >= overdue_at)
        judge(&run->ledger, run->checked_at - OVERDUE_MS, true);
    else if (now() >= overdue_at && run->members)
        ask_for_check(run);
    else if (now() >= overdue_at)
        judge(&run->ledger, now() - OVERDUE_MS, true);
}

static void on_tick(uv_timer_t *timer)
{
    struct audit_run *run;
    struct audit_run *next;
    bool in_doubt = false;

    HASH_ITER (hh, runs, run, next) {
        if (run->ledger.doubts && !run->checks)
            judge_if_due(run);
        in_doubt |= run->ledger.doubts != NULL;
        free_if_unused(run);
    }
    if (!in_doubt)
        uv_timer_stop(timer);
}

void audit_start(bool by_itself)
{
    judges_by_itself = by_itself;
    uv_timer_init(uv_default_loop(), &ticker);
}

void audit_hurry(void)
{
    hurries = true;
    for (struct audit_run *run = runs; run; run = run->hh.next) {
        end_linger(run);
        if (judges_by_itself && run->changed && run->ledger.doubts)
            ask_for_check(run);
    }
}

void audit_stop(void)
{
    struct audit_run *run;
    struct audit_run *next;

    HASH_ITER (hh, runs, run, next) {
        judge(&run->ledger, UINT64_MAX, true);
        free_if_unused(run);
    }
    uv_close((uv_handle_t *)&ticker, NULL);
}

void audit_join(struct audit_member *member)
{
    if (member->run)
        return;
    const struct conn *conn = member->conn;
    char *key = xformat("%zu %s %s", strlen(conn->user), conn->user, conn->database);
    struct audit_run *run;

    HASH_FIND_STR(runs, key, run);
    if (run) {
        free(key);
    } else {
        run = xalloc(sizeof(*run));
        run->key = key;
        HASH_ADD_KEYPTR(hh, runs, key, strlen(key), run);
    }
    member->run = run;
    DL_APPEND(run->members, member);
    run->staying++;
    end_linger(run);
}

void audit_on_client_left(struct audit_member *member)
{
    if (member->run && !member->leaving)
        member->run->staying--;
    member->leaving = true;
}

void audit_part(struct audit_member *member)
{
    struct audit_run *run = member->run;

    if (!run)
        return;
    audit_on_client_left(member);
    if (member->check)
        audit_end_check(member);
    if (member->busy)
        audit_on_activity(member, false);
    if (run->lingering == member)
        run->lingering = NULL;
    DL_DELETE(run->members, member);
    member->run = NULL;
    free_if_unused(run);
}

void audit_on_activity(struct audit_member *member, bool busy)
{
    struct audit_run *run = member->run;

    run->busy = run->busy - member->busy + busy;
    member->busy = busy;
    run->active_at = now();
    run->changed = true;
    run->judged = false;
}

void audit_note(struct audit_member *member, json_t *items, size_t refused, json_t *origin)
{
    size_t index;
    json_t *item;

    audit_join(member);
    audit_on_activity(member, member->busy);
    member->has_noted = true;
    json_array_foreach (items, index, item)
        refused += !ledger_add(&member->run->ledger, item, origin, now());
    if (refused) {
        json_t *fields =
            json_pack("{s:I,s:s,s:s}", "count", (json_int_t)refused, "sqlstate", "54000", "reason",
                      "there are more objects in doubt than the audit has room for");

        json_object_update(fields, origin);
        event_emit(EVENT_CHECK_SKIPPED, fields);
    }
    if (judges_by_itself && !uv_is_active((uv_handle_t *)&ticker))
        uv_timer_start(&ticker, on_tick, TICK_MS, TICK_MS);
}

static bool owes_full_check(const struct audit_member *member)
{
    const struct audit_run *run = member->run;

    return run->wants_check || (member->leaving && !run->staying && run->changed);
}

/* Its turn has passed to a member that came later, even if that one has left again. */
static bool was_relieved(const struct audit_member *member)
{
    return member->linger == LINGER_BEGUN && member->run->lingering != member && !hurries;
}

bool audit_needs_member(const struct audit_member *member)
{
    if (!member->run || was_relieved(member))
        return member->check;
    return member->check ||
           (member->run->ledger.doubts && (member->has_noted || owes_full_check(member)));
}

static char *begin_own_check(struct audit_member *member)
{
    member->check = CHECK_OWN;
    member->has_noted = false;
    member->run->checks++;
    return ledger_take_probes(&member->run->ledger, member->conn->id);
}

static char *begin_full_check(struct audit_member *member)
{
    struct audit_run *run = member->run;

    member->check = CHECK_ALL;
    member->has_noted = false;
    run->checks++;
    run->checked_at = now();
    run->changed = run->wants_check = run->judged = false;
    return ledger_take_probes(&run->ledger, 0);
}

/* Returns true while the member is to go on waiting. */
static bool linger(struct audit_member *member)
{
    struct audit_run *run = member->run;

    if (member->linger != LINGER_BEGUN) {
        end_linger(run);
        member->linger = LINGER_BEGUN;
        run->lingering = member;
        run->linger_until = now() + LINGER_MS;
    }
    if (now() < run->linger_until)
        conn_wake_at(member->conn, run->linger_until);
    return now() < run->linger_until;
}

char *audit_begin_check(struct audit_member *member, bool may_linger)
{
    const struct audit_run *run = member->run;

    if (member->check || !audit_needs_member(member))
        return NULL;
    if (!owes_full_check(member))
        return member->leaving ? begin_own_check(member) : NULL;
    if (!may_linger || hurries || run->wants_check || ledger_count(&run->ledger) <= SHORT_LIST)
        return begin_full_check(member);
    if (member->linger != LINGER_NOT_YET)
        return linger(member) ? NULL : begin_full_check(member);
    member->linger = LINGER_PREPARED;
    return begin_own_check(member);
}

void audit_on_verdicts(struct audit_member *member, const json_t *report)
{
    ledger_apply_verdicts(&member->run->ledger, report);
}

void audit_end_check(struct audit_member *member)
{
    member->check = CHECK_NONE;
    member->run->checks--;
}
