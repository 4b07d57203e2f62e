/* Reaches the warehouse: resolves its name, tries each address, and negotiates TLS. */
#pragma once

#include "proxy/net/stream.h"

struct dial;

/* On success, the callback must set the stream's events and owner. On failure, stream is NULL. */
typedef void dial_done(void *owner, struct stream *stream, const char *problem);

/*
 * If only is not NULL, no other address is tried. plaintext skips TLS. done is called once, from
 * the loop; the dial, and the problem's text, are then freed.
 */
struct dial *dial_start(const struct sockaddr_storage *only, bool plaintext, dial_done *done,
                        void *owner);

/* Ends the dial without calling done. Accepts NULL. */
void dial_cancel(struct dial *dial);
