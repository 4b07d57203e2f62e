/* The phase of a connection that brings a cancel request. */
#pragma once

#include "proxy/login/startup.h"
#include "proxy/wire/conn.h"

void cancel_start(struct conn *conn, const struct startup *request);
