/* The first phase: TLS if the client wants it, then a login or a cancel request. */
#pragma once

/* Raises the process's limit on descriptors, and returns how many clients that allows. */
unsigned greeting_set_limit(void);

/* Takes over an accepted socket. */
void greeting_start(int fd);

/* Tells a client that there is no room even to hear it out. */
void greeting_refuse(int fd, const char *cause);
