/*
 * SASLprep (RFC 4013) as PostgreSQL does it, which is what the stored password went through.
 * PostgreSQL checks characters before it normalises them, not after, and normalises by today's
 * Unicode, not by version 3.2.
 */
#pragma once

/* Returns the prepared password, for the caller to wipe and free, or NULL if it is used as it is.
 */
char *saslprep(const char *password);
