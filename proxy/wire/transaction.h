/*
 * What the server's replies say of its transaction. ReadyForQuery gives the status, but within a
 * batch or a message of several statements there are only command tags to go by.
 */
#pragma once

#include "base/buffer.h"

#define STATUS_IDLE 'I'
#define STATUS_OPEN 'T'
#define STATUS_FAILED 'E'

struct transaction {
    char status;
    bool in_batch;    /* something was answered since the last ReadyForQuery */
    bool executed;    /* and that was work which is not yet committed */
    unsigned portals; /* bound in this batch; a Sync of ours would close them */
    bool has_savepoints;
    bool in_doubt; /* whether a ROLLBACK was of everything, or only to a savepoint */
};

enum transaction_event {
    TRANSACTION_GOES_ON,
    TRANSACTION_FAILED,
    TRANSACTION_RECOVERED, /* rolled back to a savepoint */
    TRANSACTION_ROLLED_BACK,
    TRANSACTION_COMMITTED, /* or there is none: what had not failed is now committed */
};

/* body need be whole only for CommandComplete and ReadyForQuery. */
enum transaction_event transaction_on_reply(struct transaction *transaction, char type,
                                            struct slice body);

static inline bool transaction_is_open(const struct transaction *transaction)
{
    return transaction->status != STATUS_IDLE || transaction->executed;
}
