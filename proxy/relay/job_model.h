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
