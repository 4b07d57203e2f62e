/* How a job's plans reach the server, in either protocol. */
#pragma once

#include "proxy/relay/job_state.h"

void job_send_steps(struct job *job);

/* Sends the first plan's actions of that time, each in a batch of its own. */
void job_send_actions(struct job *job, enum when when);

/* Asks, within the client's batch, whether our DO blocks would run. No row means that they would
 * not. */
void job_send_probe(struct job *job);

/* Sends one statement in a batch of its own, and discards the replies. */
void job_send_aside(struct job *job, const char *sql);

/*
 * Sends a Sync, if the client's batch is open and that does no harm. An open batch is an open
 * transaction, which may hold locks and keeps rows from being vacuumed.
 */
void job_close_batch(struct job *job);

/* Undoes the latest try for a model's lock, and sends the action that looks at the lock again. */
void job_poll_model_lock(struct job *job);
