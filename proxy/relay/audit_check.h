/* Tells the audit what a connection is doing, and runs the audit's checks on it. */
#pragma once

#include "proxy/relay/session.h"

/* Call at each advance. A client that stays may have a check run between its transactions. */
void audit_check_advance(struct relay *relay);

/*
 * For a quiet connection whose client has left, outside a transaction. Returns true if the audit
 * still has a use for it.
 */
bool audit_check_after_client(struct relay *relay);

void audit_check_on_reply(struct relay *relay, const struct frame *frame);
