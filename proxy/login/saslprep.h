/*
 * SASLprep (RFC 4013) as PostgreSQL does it, which is what the stored password went through.
 * PostgreSQL checks characters before it normalises them, not after, and normalises by today's
 * Unicode, not by version 3.2.
 */
#pragma once

/* The caller wipes and frees the result. NULL means that the password is to be used as it is. */
char *saslprep(const char *password);
