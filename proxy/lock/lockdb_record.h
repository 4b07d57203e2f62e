/*
 * A model's record in the lock database, which says until when its lock was last held, and by which
 * process. It has to outlast that process, and the role may be unable to create a table, so it is a
 * large object with the text "ddlgate MILLISECONDS PROCESS". The time is the lock database's.
 * Replicas of every version must agree on that text and on the object's oid.
 *
 * Only the lock's holder writes the record. While it builds, it keeps the time a little ahead, so
 * that the record is still true if the process is killed.
 */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

#define RECORD_RENEWAL_MS 2000

enum record_step {
    RECORD_BEGIN, /* raises a notice with what the record said before */
    RECORD_RENEW,
    RECORD_END,
};

/* Adds one statement, which does not fail. number is that of the model's advisory lock. */
void lockdb_record_write(struct buffer *sql, uint64_t number, const char *process,
                         enum record_step step);

/* The strings borrow from the notice. */
struct build_record {
    const char *problem; /* why there is no record, or NULL */
    const char *process;
    int64_t age_ms; /* negative if the holder was to go on */
};

/* Returns false if the message is not the notice of a RECORD_BEGIN. */
[[nodiscard]] bool lockdb_record_read(const char *message, struct build_record *record);
