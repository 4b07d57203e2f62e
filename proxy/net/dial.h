/* Reaches the warehouse: resolves its name, tries each address, and negotiates TLS. */
#pragma once

#include "proxy/net/stream.h"

struct dial;

/* Gets a stream, whose events and owner it must set, or else a message that it borrows. */
typedef void dial_done(void *owner, struct stream *stream, const char *problem);

/*
 * only, unless NULL, is the one address to try. plaintext skips TLS. done is called once, from the
 * loop, and the dial is then gone.
 */
struct dial *dial_start(const struct sockaddr_storage *only, bool plaintext, dial_done *done,
                        void *owner);

/* Instead of done. Accepts NULL. */
void dial_cancel(struct dial *dial);
