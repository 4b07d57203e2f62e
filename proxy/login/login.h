/* The phase from the start-up packet until the warehouse accepts the client. */
#pragma once

#include "proxy/login/startup.h"
#include "proxy/wire/conn.h"

/* remote says that the client is not on loopback. */
void login_start(struct conn *conn, const struct startup *startup, bool remote);
