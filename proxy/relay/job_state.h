/* A job's state, and the parts of its work. Only the job's own files include this. */
#pragma once

#include "proxy/relay/lock_wait.h"
#include "proxy/relay/rule_reports.h"
#include "proxy/relay/session.h"
#include "proxy/relay/steps.h"

enum job_origin {
    JOB_FOR_QUERY,
    JOB_FOR_EXECUTE,
    JOB_FOR_DEFERRED,
    JOB_FOR_POSTPONED,
    JOB_FOR_PARSE, /* which only takes a model's lock, since preparing takes locks and a snapshot */
};

enum job_state {
    JOB_NEW,
    JOB_AWAITING_BIND, /* and whatever else the client sent ahead of its Execute */
    JOB_AWAITING_LOCK, /* a plan with no lock passes straight through */
    JOB_AWAITING_PROBE,
    JOB_AWAITING_SET_UP,
    JOB_AWAITING_REPLIES,
    JOB_AWAITING_CLEAN_UP,
    JOB_AWAITING_TABLE, /* in the server, with the lock given up */
    JOB_AWAITING_POLL,  /* for a model's lock in the warehouse */
    JOB_AWAITING_RETRY,
};

/* What the replies to the latest attempt have said. */
enum job_outcome {
    OUTCOME_SUCCESS,
    OUTCOME_REPLAN, /* an action failed, and its rule stands back */
    OUTCOME_RETRY,
    OUTCOME_MISS, /* the statement would have waited in the server while holding the lock */
    OUTCOME_BUSY, /* another build has the model's lock; this lasts through the polls */
    OUTCOME_FAILURE,
};

struct job {
    struct relay *relay;
    enum job_origin origin;
    enum job_state state;
    struct script *script;        /* NULL for JOB_FOR_POSTPONED */
    struct steps_request request; /* the statements that are yet to succeed */
    struct buffer execute;        /* the body of the client's Execute */
    struct buffer binding;        /* of its portal, which holds the formats of the result */
    bool follows_bind;            /* it started before the server had answered the client's Bind */
    bool has_sync;                /* it has taken the client's Sync, to send with the steps */
    bool lost_portal;             /* to a Sync of ours */
    struct deferred *deferred;
    char *node;
    struct memory memory; /* keeps alive the statements that the plans refer to */
    struct steps steps;
    bool lacks_blocks; /* the server refuses DO blocks that the plans would have had */

    bool may_sync; /* a Sync of ours would commit nothing, and close no portal that is needed */
    bool found_no_work; /* the transaction held nothing of the client's, and has not been restarted
                         */
    bool cancelled;
    bool is_set_up; /* the set-up actions were sent, and the clean-up actions are still due */
    struct lock_wait *lock;
    unsigned misses;
    uint64_t first_miss_at;
    uint64_t wasted_ms;
    bool still_blocked; /* the action that waits has asked to be sent again */
    char *wait_state;   /* what that action last said, for a model's lock */
    unsigned polls;
    const struct retry *retry; /* that the latest error asked for */
    unsigned retries;
    uint64_t retry_at;
    uint64_t keepalive_at;

    struct rule_reports reports;
    struct buffer held_notices; /* for the client, once the action that raised them stands */
    char held_tag[64];          /* for the client, once its statement's last step has succeeded */

    enum job_outcome outcome;
    bool failed_in_statement; /* the error came from the client's statement, and not from ours */
    bool clean_up_failed;
    char sqlstate[6];
    char *for_client;    /* the cause of a failure that the client has not been told of */
    const char *for_log; /* the same in our own words */
};

/* Only a statement that is alone can be set up or retried, so the first plan speaks for the job. */
static inline const struct plan *job_plan(const struct job *job)
{
    return &job->steps.plans[0].plan;
}

void job_enter(struct job *job, enum job_state state);

/* for_client is NULL if the client has the server's own error. */
void job_set_failure(struct job *job, const char *sqlstate, const char *for_client,
                     const char *for_log);
void job_set_cancelled(struct job *job);
void job_set_wait_limit_reached(struct job *job);

/* Has the statement planned again, with the model's rows staged anew ahead of it. */
void job_set_stale_staging(struct job *job);

/* Keeps what our SQL has said of the wait for a model's lock. NULL ends the wait. */
void job_set_wait_state(struct job *job, const char *state);

/*
 * Returns true if the client waits for an acknowledged statement, and is now told that it failed.
 */
bool job_tell_deferred_failure(const struct job *job, const char *severity, const char *sqlstate,
                               const char *cause);

/* Takes the client's Sync out of its input, if only Flushes stand between that and the Execute. */
void job_take_sync(struct job *job);

/* Makes the plans anew, for the statements that are yet to succeed. */
void job_make_plans(struct job *job);

/* Applies what a statement's success means for the session. */
void job_confirm(struct job *job, struct planned *planned);
