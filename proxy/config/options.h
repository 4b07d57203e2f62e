/* The command line and the DDLGATE_* variables. */
#pragma once

#include "base/alloc.h"

/* Fills in settings. Exits after --help or --version, or with one line about a bad setting. */
void options_parse(int argc, char **argv);

/* Ends the process with status 2 and one line on stderr. */
_Noreturn void options_die(const char *format, ...) PRINTF_LIKE(1, 2);
