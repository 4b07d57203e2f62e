/* The first phase: TLS if the client wants it, then a login or a cancel request. */
#pragma once

/* Raises the process's limit on descriptors, and returns how many clients that allows. */
unsigned greeting_set_limit(void);

/* Has guard asked at each login. It returns NULL, or a reason to refuse, which is then freed. */
void greeting_set_guard(char *(*guard)(void));

/* Takes over an accepted socket. */
void greeting_start(int fd);

/* Sends error 53300 on a socket that cannot be kept, without reading its start-up packet. */
void greeting_refuse(int fd, const char *cause);
