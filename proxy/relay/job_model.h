/* How a job comes by the models' locks that its plans ask for. The session then keeps them. */
#pragma once

#include "proxy/relay/job_state.h"

/*
 * Returns true when the lock manager has granted all that the plans ask of it. Otherwise the job
 * has failed, or must be planned again, or job->lock is what it waits for.
 */
bool job_has_model_locks(struct job *job);

/* Call as the steps are sent, for the locks that their SQL takes. */
void job_expect_model_locks(struct job *job);

/* Ends a JOB_FOR_PARSE. Its statement has yet to run, so the memory only learns of the lock. */
void job_list_model_lock(struct job *job);

/* Asks the warehouse whether another build still has the model's lock. */
void job_poll_model(struct job *job);

/*
 * Call when a poll has been answered. Returns true if the job now pauses until the next one.
 * Otherwise it has failed, or must be planned again.
 */
bool job_pause_after_poll(struct job *job);
