/* The command line and the DDLGATE_* variables. */
#pragma once

#include "base/alloc.h"
#include "proxy/config/settings.h"

/* Fills in settings. Exits after --help or --version, or with one line about a bad setting. */
void options_parse(int argc, char **argv);

/*
 * Sets the upstream to the one in dbt's profile. --upstream-sslmode and --upstream-ca win over
 * sslmode and ca. ca is NULL for the system's roots, and must last as long as the proxy runs.
 */
void options_adopt_upstream(const struct endpoint *address, const struct endpoint *certified,
                            enum sslmode sslmode, const char *ca);

/* Ends the process with status 2 and one line on stderr. */
[[noreturn]] void options_die(const char *format, ...) PRINTF_LIKE(1, 2);
