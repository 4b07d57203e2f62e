/* The statements that a connection owes, and what has become of their transactions. */
#pragma once

#include "proxy/wire/conn.h"
#include "proxy/wire/transaction.h"
#include "rules/plan.h"

struct owed {
    struct debt debt;
    struct script *script;
    char *node;
    enum {
        OWED_AWAITING_COMMIT,
        OWED_IN_FAILED_TRANSACTION,
        OWED_AFTER_COMMIT,
        OWED_AFTER_ROLLBACK,
    } state;
    bool sent;
    struct owed *prev, *next;
};

struct ledger {
    struct conn *conn;
    struct owed *entries;
    size_t count;
    size_t bytes;
    size_t due_at_transaction_end;
    size_t promises;
    size_t lingering;
    struct ledger *prev, *next; /* among those that linger */
};

bool ledger_can_owe(const struct ledger *ledger);
bool ledger_can_linger(const struct ledger *ledger);

/* Takes over the debt's SQL. */
void ledger_add(struct ledger *ledger, struct debt *debt, const struct dialect *dialect);
void ledger_on_transaction(struct ledger *ledger, enum transaction_event event);

/* Strikes out what was never promised, and is now pointless since script has run. */
void ledger_note_run(struct ledger *ledger, const struct script *script);

/* Makes all that was due at the end of a transaction due at disconnect. */
void ledger_put_off(struct ledger *ledger);

/* The most urgent entry that can run now. It stays in the ledger until it is paid or has failed. */
struct owed *ledger_next(const struct ledger *ledger, bool disconnected);
void ledger_paid(struct ledger *ledger, struct owed *owed);

/* reason is our own text, never the server's. */
void ledger_failed(struct ledger *ledger, struct owed *owed, const char *sqlstate,
                   const char *reason);

/* Fails all that is left. */
void ledger_abandon(struct ledger *ledger, const char *reason);
