/* The messages that the relay itself sends, to either side. */
#pragma once

#include "proxy/relay/session.h"

/* These add to out, and to the pending requests. inject_send() must follow. */

/* By private names in the extended protocol, so the client's unnamed statement survives. */
void inject_statement(struct relay *relay, struct buffer *out, const char *sql, enum owner owner);
/*
 * The same in the portal that the body of an Execute names, which a Sync of ours has closed.
 * binding is what follows the names in the Bind, or is empty for results in text.
 */
void inject_into_portal(struct relay *relay, struct buffer *out, const char *sql,
                        struct slice binding, struct slice execute, enum owner owner);
void inject_message(struct relay *relay, struct buffer *out, char type, struct slice body,
                    enum owner owner);
/* The same as a batch of its own. sql may be NULL, for a bare Sync. */
void inject_batch(struct relay *relay, struct buffer *out, const char *sql, enum owner owner);
void inject_send(struct relay *relay, struct buffer *out);

/* Sends one message that has no body. */
void inject_bare(struct relay *relay, char type, enum owner owner);

/* Asks the server for the replies that it is holding back. Returns whether the relay is quiet. */
bool inject_drain(struct relay *relay);

/* These go to the client. An error, or a notice, is in our own name. */
void inject_error(struct relay *relay, const char *severity, const char *sqlstate,
                  const char *cause);
void inject_tag(struct relay *relay, const char *tag);
void inject_ready(struct relay *relay);
