/* libpq's password file, whose entries are chosen by host and port. */
#pragma once

#include "base/buffer.h"
#include "proxy/config/endpoint.h"

/*
 * Writes a file that has, for proxy, just the passwords that original has for warehouse, and for
 * every other address the same as original.
 */
void pgpass_translate(const char *original, const struct endpoint *warehouse,
                      const struct endpoint *proxy, struct buffer *out);
