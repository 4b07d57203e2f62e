/*
 * SCRAM on the client's behalf. With TLS on both legs, a client would bind the exchange to our
 * certificate, or tell the server that binding was not offered; the server refuses both. So we ask
 * the client for its password, and bind to the server's certificate ourselves.
 */
#pragma once

#include "proxy/wire/conn.h"

enum {
    AUTH_OK = 0,
    AUTH_CLEARTEXT = 3,
    AUTH_SASL = 10,
    AUTH_SASL_CONTINUE = 11,
    AUTH_SASL_FINAL = 12,
};

struct scram_login;

/* Asks the client for its password. */
struct scram_login *scram_login_start(struct conn *conn);

/* Accepts NULL. */
void scram_login_end(struct scram_login *scram_login);

enum verdict scram_login_on_request(struct scram_login *scram_login, const struct frame *frame);

/* Takes each of the server's authentication messages. Only a proven AUTH_OK is forwarded. */
enum verdict scram_login_on_challenge(struct scram_login *scram_login, uint32_t code,
                                      struct slice data);
