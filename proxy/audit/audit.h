/*
 * Decides when a run is checked and when it is judged. A run is what one role's dbt does in one
 * database, and its members are the connections that do it.
 *
 * ddlgate has no login of its own, so each check runs on a member. The last member to leave checks
 * everything. Whatever dbt does later comes by another member, so that check stands until the
 * judgement, and no connection need be kept for it. Members that never leave check when idle.
 */
#pragma once

#include "proxy/wire/conn.h"

/* Zeroed but for conn, until it joins. */
struct audit_member {
    struct conn *conn;
    struct audit_run *run;
    bool busy;
    bool leaving;
    bool has_noted; /* objects that no check has looked for yet */
    enum {
        LINGER_NOT_YET,
        LINGER_PREPARED, /* its session holds no locks now */
        LINGER_BEGUN,
    } linger;
    enum {
        CHECK_NONE,
        CHECK_OWN,
        CHECK_ALL,
    } check; /* that is with the server */
    struct audit_member *prev, *next;
};

/* With by_itself, runs are judged as they fall quiet. Otherwise only audit_stop() judges them. */
void audit_start(bool by_itself);

/* The process is stopping: no member waits for another now, and an idle one checks at once. */
void audit_hurry(void);

/* Judges every run. All members must have parted. */
void audit_stop(void);

/* Joining twice changes nothing, and neither does parting without having joined. */
void audit_join(struct audit_member *member);
void audit_part(struct audit_member *member);

/* The member's client has sent something, or busy has changed. */
void audit_on_activity(struct audit_member *member, bool busy);

void audit_on_client_left(struct audit_member *member);

/*
 * A transaction has committed that destroyed these items of ledger.h, and refused others for which
 * there was no room. items and origin are borrowed.
 */
void audit_note(struct audit_member *member, json_t *items, size_t refused, json_t *origin);

/* Whether a member whose client has left must stay, for a check or until another member comes. */
bool audit_needs_member(const struct audit_member *member);

/*
 * For a member that is outside any transaction. Returns the probes of a check that is due, for the
 * caller to free, or NULL. If there are any, audit_end_check() must follow.
 */
char *audit_begin_check(struct audit_member *member, bool may_linger);
void audit_on_verdicts(struct audit_member *member, const json_t *report);
void audit_end_check(struct audit_member *member);
