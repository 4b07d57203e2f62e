/* Signals, delivered on the loop with who sent them. */
#pragma once

/* from_terminal says that the kernel sent it to the whole foreground process group. */
typedef void signal_handler(int number, bool from_terminal);

/* Call before any thread starts, since all of them must block these signals. */
void signals_start(signal_handler *handler);
void signals_stop(void);
