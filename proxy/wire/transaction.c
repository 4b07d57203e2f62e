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

static enum fate end(struct transaction *transaction, enum fate fate, enum tag_hint hint)
{
    *transaction = (struct transaction){
        .status = hint == HINT_CHAIN ? STATUS_OPEN : STATUS_IDLE,
        .in_batch = true,
    };
    return fate;
}

static enum fate on_rollback(struct transaction *transaction, enum tag_hint hint)
{
    enum fate fate = transaction->failed ? FATE_FAILED : FATE_ROLLED_BACK;

    if (hint != HINT_RECOVERY && (hint != HINT_NONE || !transaction->has_savepoints))
        return end(transaction, fate, hint);
    transaction->status = STATUS_OPEN;
    transaction->failed = false;
    return hint == HINT_RECOVERY ? FATE_UNDECIDED : fate;
}

static enum fate on_tag(struct transaction *transaction, const char *tag, enum tag_hint hint)
{
    if (strcmp(tag, "ROLLBACK") == 0)
        return on_rollback(transaction, hint);
    if (commits(tag)) {
        enum fate fate = end(transaction, *tag == 'P' ? FATE_PREPARED : FATE_COMMITTED, hint);

        transaction->vacuumed = *tag == 'V';
        return fate;
    }
    if (strcmp(tag, "BEGIN") == 0 || strcmp(tag, "START TRANSACTION") == 0)
        transaction->status = STATUS_OPEN;
    else
        transaction->work++;
    transaction->has_savepoints |=
        hint != HINT_OUR_GUARD && hint != HINT_RECOVERY && strcmp(tag, "SAVEPOINT") == 0;
    transaction->executed = true;
    return FATE_UNDECIDED;
}

static enum fate on_ready(struct transaction *transaction, char status)
{
    bool failed = transaction->failed;

    *transaction = (struct transaction){
        .status = status,
        .work = status == STATUS_IDLE ? 0 : transaction->work,
        .has_savepoints = transaction->has_savepoints && status != STATUS_IDLE,
        .failed = status == STATUS_FAILED,
    };
    if (status != STATUS_IDLE)
        return FATE_UNDECIDED;
    return failed ? FATE_FAILED : FATE_COMMITTED;
}

enum fate transaction_on_reply(struct transaction *transaction, char type, struct slice body,
                               enum tag_hint hint)
{
    struct reader reader = {.rest = body};

    if (type == MSG_NOTICE || type == MSG_NOTIFICATION || type == MSG_PARAMETER_STATUS)
        return FATE_UNDECIDED;
    transaction->in_batch = true;
    if (type == MSG_READY)
        return on_ready(transaction, read_byte(&reader));
    if (type == MSG_COMMAND_COMPLETE)
        return on_tag(transaction, read_string(&reader), hint);
    transaction->failed |= type == MSG_ERROR;
    transaction->portals += type == MSG_BIND_COMPLETE;
    transaction->work += type == MSG_PORTAL_SUSPENDED;
    transaction->executed |= type == MSG_PORTAL_SUSPENDED;
    return FATE_UNDECIDED;
}
