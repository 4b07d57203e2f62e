/*
 * Tests of the relay as message sequences. A test names the rules that it wants, and has no others.
 */
#pragma once

#include "tests/unit/unit.h"

#include "proxy/config/settings.h"
#include "tests/sim/server.h"

/* Runs a test in each protocol. Afterwards, nothing may be left held. */
#define IN_SIMPLE_PROTOCOL(name) {#name, name, use_simple_protocol, hang_up_all, NULL}
#define IN_BOTH_PROTOCOLS(name)                                                                    \
    IN_SIMPLE_PROTOCOL(name),                                                                      \
    {                                                                                              \
        #name " (extended)", name, use_extended_protocol, hang_up_all, NULL                        \
    }

int use_simple_protocol(void **state);
int use_extended_protocol(void **state);
int hang_up_all(void **state);

/* One connection through the relay, with the server at its far end. */
struct link {
    struct session session;
    struct server server;
    char key[8];
    struct buffer replies;
};

/* The names are separated by commas. */
void enable_rules(const char *names);

struct link *connect_as(const char *application_name, const char *server_version);
#define POSTGRES "15.4"
#define REDSHIFT "8.0.2"

/* Each of these returns when nothing more can happen without time passing. */
void settle(void);
void send_sql(struct link *link, const char *sql);
void pass_seconds(unsigned seconds);
void stop_stalling(struct link *link);
void disconnect(struct link *link);

/* Returns true if the cancel request would go on to the server. */
bool cancel(struct link *link);

/*
 * What the client has got since the last call: tags, SQLSTATEs of errors, "notice", and the status
 * of each ReadyForQuery in angle brackets. For example "BEGIN <T>".
 */
const char *take_replies(struct link *link);

/* How many lines of the log are of this event and contain this text. */
unsigned count_logged(const char *event, const char *text);

#define assert_replies(link, expected) assert_string_equal(take_replies(link), expected)
#define assert_exchange(link, sql, expected)                                                       \
    do {                                                                                           \
        send_sql(link, sql);                                                                       \
        assert_replies(link, expected);                                                            \
    } while (0)

/* Checks what the server has run since the last check. */
#define assert_ran(link, expected) assert_owned_text(take_history(link), expected)
char *take_history(struct link *link);
