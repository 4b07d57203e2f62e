/* What goes on while a job waits for a lock or for its next attempt. */
#pragma once

#include "proxy/relay/job_state.h"

/*
 * Keeps both connections alive, and has the job advanced by that time at the latest. Returns false,
 * with the failure set, if the job must give up.
 */
[[nodiscard]] bool job_wait_until(struct job *job, uint64_t time);

/* The same while the job waits in the server, which then decides when to give up. */
void job_wait_for_server(struct job *job);

/*
 * Nothing waits for a client that has closed its connection. Returns true if the client has gone.
 */
bool job_drop_ended_client(struct job *job);
