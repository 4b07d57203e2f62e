/* The SQL text of a Query or a Parse: reading it, and telling the log and the metrics of it. */
#pragma once

#include "proxy/relay/session.h"

/* Why the connection may not hold this much more, or NULL if it may. */
const char *text_lack_of_memory(const struct relay *relay, size_t wanted);

/* Why a text is passed on without being read, or NULL. */
const char *text_reason_not_to_read(const struct relay *relay, const struct frame *frame);

/* Returns NULL while a large text is being read. The message must then be held. */
struct script *text_read(struct relay *relay, const struct frame *frame, struct slice sql);

/* Call once for each text, when it is sure to be sent. It also notes the text's node. */
void text_note_script(struct relay *relay, const struct script *script, size_t length);
void text_note_node(struct relay *relay, const struct script *script);
void text_note_unread(const struct relay *relay, const struct frame *frame, const char *reason);

void text_log(const struct relay *relay, const char *redacted);
