/* Passing a request on to the server. These are inline, since every request goes through them. */
#pragma once

#include "proxy/relay/inject.h"
#include "proxy/relay/job.h"

static inline enum verdict forward(struct relay *relay, struct request request)
{
    pending_push(&relay->pending, request);
    return FORWARD;
}

static inline enum verdict forward_plain(struct relay *relay, const struct frame *frame)
{
    return forward(relay, (struct request){.type = frame->type});
}

/* A job's replies must not queue behind others that the client has not read. */
static inline bool ready_for_job(struct relay *relay)
{
    return inject_drain(relay) && !stream_is_congested(relay->conn->client);
}

/*
 * For a request that must not overtake the postponed statements. Returns true if there are any,
 * and the request must then be held while a job carries them out.
 */
static inline bool awaits_postponed(struct relay *relay)
{
    relay->memory.sighting = 0; /* the request may change what was seen */
    if (!memory_has_postponed(&relay->memory) || relay->transaction.failed ||
        relay->pending.skipping)
        return false;
    if (!ready_for_job(relay))
        return true;
    job_start_postponed(relay);
    return true;
}

static inline enum verdict forward_unknown(struct relay *relay, const struct frame *frame)
{
    if (awaits_postponed(relay))
        return HOLD;
    memory_on_unknown_statement(&relay->memory);
    return forward_plain(relay, frame);
}

/*
 * Inside a block, a job runs the postponed statements ahead of its own. Outside one they need a
 * transaction to themselves, since the statement may refuse to share one. Their partner does not.
 */
static inline bool job_can_carry_postponed(const struct relay *relay, const struct script *script)
{
    return transaction_in_block(&relay->transaction) ||
           (script_is_single(script) &&
            script->kinds & memory_partners_of_postponed(&relay->memory));
}
