/* The client's side of SCRAM-SHA-256, with or without channel binding (RFC 5802 and 7677). */
#pragma once

#include "base/buffer.h"

#define SCRAM_MECHANISM "SCRAM-SHA-256"
#define SCRAM_PLUS_MECHANISM "SCRAM-SHA-256-PLUS"

struct scram;

/* Copies its arguments. binding is the tls-server-end-point hash, or empty for none. */
struct scram *scram_new(const char *password, struct slice binding);

/* Wipes the password and the proof. Accepts NULL. */
void scram_free(struct scram *scram);

/* Call these four functions in order. The slices last as long as scram. */
struct slice scram_first_message(const struct scram *scram);

/* Returns NULL, or what is wrong with the server's message. */
[[nodiscard]] const char *scram_read_challenge(struct scram *scram, struct slice challenge);

/* Slow, and safe on any thread. Wipes the password. */
struct slice scram_final_message(struct scram *scram);

/* Whether the server has proved that it knows the password too. */
[[nodiscard]] bool scram_verify(const struct scram *scram, struct slice verdict);
