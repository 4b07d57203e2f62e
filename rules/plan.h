/* The vocabulary that rules are written in, and that the relay carries out. */
#pragma once

#include "parser/script.h"

#include <stdint.h>

/*
 * Our SQL reports by RAISE INFO with this SQLSTATE. The message is a JSON object in hex, whose
 * "event" is REPORT_RAN or the name of a warning to log. See rules/sql/frame.sql.
 */
#define REPORT_SQLSTATE "DG001"
#define REPORT_RAN "ran"

#define PLAN_RULE_LIMIT 16

struct retry {
    bool (*wanted)(const char *sqlstate, const char *message);
    const char *event;       /* logged each time */
    unsigned attempts;       /* 0 for no limit */
    unsigned first_delay_ms; /* doubles each time */
    unsigned longest_delay_ms;
};

enum due {
    DUE_AT_TRANSACTION_END,
    DUE_AT_DISCONNECT,
};

/* A statement to run later on the same connection. It goes through the rules like any other. */
struct debt {
    char *sql; /* NULL for no debt */
    enum due due;
    bool promised;      /* the client is told that it ran; others lapse unless the work commits */
    bool is_vacuum;     /* and so may take long; the others are quick checks */
    const char *before; /* if set, these go either side of it, each in a transaction of its own */
    const char *after;
};

/* What to do about one statement. Zeroed means: forward it. */
struct plan {
    char *first[PLAN_RULE_LIMIT]; /* one statement each, run ahead of it in its transaction */
    size_t first_count;
    bool takes_mutex;
    const struct retry *retry;
    const char *answer; /* do not run it, but complete it with this command tag */
    struct debt debt;   /* incurred if the statement succeeds */

    const char *rules[PLAN_RULE_LIMIT]; /* that claimed it */
    size_t rule_count;
    bool lacks_plpgsql; /* a rule stood back for want of it */
};

/* Takes over sql. */
void plan_run_first(struct plan *plan, char *sql);
void plan_free(struct plan *plan);

/* The pause before retry number attempt, from 0: between half and all of the doubled delay. */
unsigned retry_delay_ms(const struct retry *retry, unsigned attempt, uint32_t random);
