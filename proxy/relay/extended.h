/* The client's messages of the extended protocol, and the statements and portals they name. */
#pragma once

#include "proxy/relay/session.h"

enum verdict extended_on_parse(struct relay *relay, const struct frame *frame);
enum verdict extended_on_bind(struct relay *relay, const struct frame *frame);
enum verdict extended_on_describe(struct relay *relay, const struct frame *frame);
enum verdict extended_on_execute(struct relay *relay, const struct frame *frame);
enum verdict extended_on_close(struct relay *relay, const struct frame *frame);
