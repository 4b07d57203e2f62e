/* Turns the reports that our SQL raises into events, each once it has come true. */
#pragma once

#include "parser/script.h"
#include "proxy/audit/inventory.h"
#include "proxy/wire/conn.h"
#include "proxy/wire/txn_store.h"

/* Those of one job. */
struct rule_reports {
    struct conn *conn;
    struct txn_store *store;
    const char *node;
    struct rule_report *fresh; /* await the success of the client's statement */
    size_t bytes;
    struct inventory inventory; /* likewise */
    bool waiting; /* our SQL has said that it waits, and not yet that it has stopped */
};

/*
 * Takes a notice if it is a report, and returns whether it was. subject is the client's statement
 * that our SQL serves, or NULL.
 */
bool rule_reports_take(struct rule_reports *reports, struct slice notice,
                       const struct statement *subject);

/* The same for a piece of an inventory, which only an action with ACTION_INVENTORY may give. */
bool rule_reports_take_inventory(struct rule_reports *reports, struct slice notice);

/* The fields of a notice that is a report, for the caller to release, or NULL. */
json_t *rule_reports_decode(struct slice notice);

/* One of our statements has ended, in whatever way. */
void rule_reports_end_wait(struct rule_reports *reports);

/* The client's statement has succeeded. */
void rule_reports_confirm(struct rule_reports *reports);
void rule_reports_discard(struct rule_reports *reports);
