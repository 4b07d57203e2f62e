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
    unsigned portals; /* bound in this batch; outside a block, a Sync of ours would close them */
    bool vacuumed;    /* the latest statement of this batch to end a transaction was a VACUUM */
    unsigned work;    /* statements completed since BEGIN */
    bool has_savepoints;
    bool failed; /* an error has doomed it */
};

/* How a transaction ended. */
enum fate {
    FATE_UNDECIDED,
    FATE_COMMITTED, /* also given at each idle ReadyForQuery, when there may have been no work */
    FATE_PREPARED,  /* for two-phase commit, so it still holds its locks */
    FATE_ROLLED_BACK,
    FATE_FAILED, /* rolled back after an error */
};

/* What a command tag leaves unsaid, where the statement behind it is known. */
enum tag_hint {
    HINT_NONE,      /* a ROLLBACK that may be to a savepoint then counts as the end */
    HINT_END,       /* the statement ends the whole transaction */
    HINT_CHAIN,     /* and begins another */
    HINT_RECOVERY,  /* ROLLBACK TO */
    HINT_OUR_GUARD, /* a savepoint that the client does not know of */
};

/* body need be whole only for CommandComplete and ReadyForQuery. */
enum fate transaction_on_reply(struct transaction *transaction, char type, struct slice body,
                               enum tag_hint hint);

static inline bool transaction_in_block(const struct transaction *transaction)
{
    return transaction->status != STATUS_IDLE;
}
