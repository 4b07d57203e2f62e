/* The messages that the relay itself sends, to either side. */
#pragma once

#include "proxy/relay/state.h"

/* These add to out, and to the pending requests. speak_send() must follow. */

/* By private names in the extended protocol, so the client's unnamed statement survives. */
void speak_statement(struct relay *relay, struct buffer *out, const char *sql, enum owner owner);
void speak_message(struct relay *relay, struct buffer *out, char type, struct slice body,
                   enum owner owner);
/* The same as a batch of its own. sql may be NULL, for a bare Sync. */
void speak_batch(struct relay *relay, struct buffer *out, const char *sql, enum owner owner);
void speak_send(struct relay *relay, struct buffer *out);

/* Sends one message that has no body. */
void speak_bare(struct relay *relay, char type, enum owner owner);

/* Returns whether the relay is quiet, having asked the server for what it is holding back. */
bool speak_settle(struct relay *relay);

/* An error or a notice in our own name. */
void speak_to_client(struct relay *relay, const char *severity, const char *sqlstate,
                     const char *cause);
void speak_ready(struct relay *relay);
