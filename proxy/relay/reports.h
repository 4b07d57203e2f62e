/* What our SQL tells of its work, kept until it has come true. */
#pragma once

#include "proxy/wire/conn.h"
#include "proxy/wire/transaction.h"

/* The lists are arrays, or NULL. */
struct reports {
    json_t *fresh; /* await the success of the client's statement */
    json_t *uncommitted;
    size_t bytes;
};

/* Keeps a notice if it is a report. Returns whether it was. */
bool reports_take(struct reports *reports, struct slice notice);

/* The statement has succeeded. redacted is its text for the log, or NULL. */
void reports_on_success(struct reports *reports, const struct conn *conn, const char *redacted);
void reports_on_transaction(struct reports *reports, const struct conn *conn,
                            enum transaction_event event);

void reports_free(struct reports *reports);
