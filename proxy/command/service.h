/* The running proxy, as both serve and exec use it. */
#pragma once

#include "proxy/command/signals.h"
#include "proxy/config/endpoint.h"

#include <stdint.h>

/* Returns the address that clients reach. A setting that cannot work ends the process. */
struct endpoint service_start(signal_handler *on_signal);

void service_reload_certificates(void);
void service_log_status(void);

/* Stops accepting. The loop ends when the last connection has; timeout_ms of 0 waits for ever. */
void service_drain(uint64_t timeout_ms);
bool service_is_draining(void);

/* Ends every connection now, and logs what that abandons. */
void service_abort(void);

/* Runs the loop to its end, and flushes the log. */
void service_run(void);
