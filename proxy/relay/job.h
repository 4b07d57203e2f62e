/*
 * Carries out the plans for one Query, one Execute or one deferred statement. A job starts when the
 * relay is quiet and has the server to itself until it ends, so it always knows the transaction's
 * state. docs/architecture.md draws its states.
 */
#pragma once

#include "proxy/relay/session.h"

/* The relay must be quiet for all of these, unless one says otherwise. */
void job_start_query(struct relay *relay, struct script *script);

/*
 * execute is the body of the client's message, and binding is its portal's. Its Parse and Bind may
 * still be unanswered.
 */
void job_start_execute(struct relay *relay, struct script *script, struct slice execute,
                       struct slice binding);
void job_start_deferred(struct relay *relay, struct deferred *deferred);

/* Carries out the postponed statements ahead of the request that is being held. */
void job_start_postponed(struct relay *relay);

/* Waits for the model's lock that the statement of the Parse that is being held will need. */
void job_start_parse(struct relay *relay, struct script *script);

/* Does what can be done now. When the job is over, relay->job is NULL. */
void job_advance(struct job *job);

/* Returns true if the cancel was handled here. Otherwise the caller must forward it. */
bool job_cancel(struct job *job);

/* Whether the server may be told that the client has left, as it would learn directly. */
bool job_lets_client_leave(const struct job *job);

/* Whether the job holds a lock for a statement that the server is still running. */
bool job_holds_lock(const struct job *job);

/* Whether the latest attempt has failed in a way that the client will not see. */
bool job_will_try_again(const struct job *job);

/* The connection has ended. */
void job_abandon(struct job *job);

/* What the job knows of the statement behind the next command tag. */
enum tag_hint job_tag_hint(const struct job *job);

/* Decides on a reply to what the job sent. */
enum verdict job_on_reply(struct job *job, const struct frame *frame);

/*
 * The server connection is ending. If the client is waiting for a deferred statement that it was
 * told had run, this says that it failed, and returns true.
 */
bool job_on_fatal(struct job *job, const char *sqlstate, const char *cause);
