#include "proxy/wire/transaction.h"

#include "proxy/wire/message.h"

/* Whether the statement always commits as it ends, so that the next in a batch starts afresh. */
static bool commits(const char *tag)
{
    static const char *const tags[] = {
        "COMMIT",
        "VACUUM",
        "DISCARD ALL",
        "ALTER SYSTEM",
        "PREPARE TRANSACTION",
        "CREATE DATABASE",
        "DROP DATABASE",
        "CREATE TABLESPACE",
        "DROP TABLESPACE",
    };

    for (size_t i = 0; i < COUNT_OF(tags); i++) {
        if (*tag == *tags[i] && strcmp(tag, tags[i]) == 0)
            return true;
    }
    return false;
}

static enum transaction_event on_tag(struct transaction *transaction, const char *tag)
{
    bool rollback = strcmp(tag, "ROLLBACK") == 0;

    if (rollback && transaction->has_savepoints) {
        transaction->status = STATUS_OPEN;
        transaction->in_doubt = true;
        return TRANSACTION_GOES_ON;
    }
    if (rollback || commits(tag)) {
        *transaction = (struct transaction){.status = STATUS_IDLE, .in_batch = true};
        return rollback ? TRANSACTION_ROLLED_BACK : TRANSACTION_COMMITTED;
    }
    transaction->has_savepoints |= strcmp(tag, "SAVEPOINT") == 0;
    transaction->executed = true;
    return TRANSACTION_GOES_ON;
}

static enum transaction_event on_ready(struct transaction *transaction, char status)
{
    bool in_doubt = transaction->in_doubt;

    *transaction = (struct transaction){
        .status = status,
        .has_savepoints = transaction->has_savepoints && status != STATUS_IDLE,
    };
    if (status == STATUS_IDLE)
        return in_doubt ? TRANSACTION_ROLLED_BACK : TRANSACTION_COMMITTED;
    return in_doubt && status == STATUS_OPEN ? TRANSACTION_RECOVERED : TRANSACTION_GOES_ON;
}

enum transaction_event transaction_on_reply(struct transaction *transaction, char type,
                                            struct slice body)
{
    struct reader reader = {.rest = body};

    if (type == MSG_NOTICE || type == MSG_NOTIFICATION || type == MSG_PARAMETER_STATUS)
        return TRANSACTION_GOES_ON;
    transaction->in_batch = true;
    switch (type) {
    case MSG_READY:
        return on_ready(transaction, read_byte(&reader));
    case MSG_COMMAND_COMPLETE:
        return on_tag(transaction, read_string(&reader));
    case MSG_ERROR:
        return TRANSACTION_FAILED;
    case MSG_BIND_COMPLETE:
        transaction->portals++;
        return TRANSACTION_GOES_ON;
    case MSG_PORTAL_SUSPENDED:
        transaction->executed = true;
        return TRANSACTION_GOES_ON;
    default:
        return TRANSACTION_GOES_ON;
    }
}
