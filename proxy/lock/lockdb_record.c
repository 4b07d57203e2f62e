#include "proxy/lock/lockdb_record.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* How far ahead a holder keeps its record. One renewal may be late. */
#define LEASE_MS (2 * RECORD_RENEWAL_MS + 1000)

/* No job keeps a snapshot or staged rows for this long. */
#define EXPIRY_MS (7 * 24 * 3600 * 1000)

/* Records have the upper half of the oids, which the server itself reaches last. */
#define FIRST_OID 0x80000000U

#define NOTICE_PREFIX "record "
#define PROBLEM_PREFIX "no record "

/* The time and the process in the large object with that oid, or null if it is no record. */
#define FIELDS_OF(oid)                                                                             \
    "regexp_match(encode(lo_get(" oid ", 0, 64), 'escape'), '^ddlgate ([0-9]+) ([0-9a-f]*)')"

/*
 * Each new record clears away up to three expired ones, so that those of short-lived schemas do not
 * pile up. Whoever may write a record could as well take its lock, so every role may.
 */
static void add_creation(struct buffer *sql)
{
    buffer_printf(
        sql,
        "IF NOT EXISTS (SELECT FROM pg_largeobject_metadata WHERE oid = own) THEN "
        "PERFORM lo_from_bytea(own, 'ddlgate 0 '); "
        "EXECUTE format('GRANT SELECT, UPDATE ON LARGE OBJECT %%s TO PUBLIC', own); "
        "BEGIN FOR other IN SELECT oid FROM pg_largeobject_metadata "
        "WHERE oid > own AND pg_get_userbyid(lomowner) = current_user ORDER BY oid LIMIT 3 LOOP "
        "IF (%s)[1]::bigint < clock - %d THEN PERFORM lo_unlink(other); END IF; END LOOP; "
        "EXCEPTION WHEN OTHERS THEN END; END IF; ",
        FIELDS_OF("other"), EXPIRY_MS);
}

void lockdb_record_write(struct buffer *sql, uint64_t number, const char *process,
                         enum record_step step)
{
    buffer_printf(sql,
                  "DO $$ DECLARE own oid := %" PRIu32 "; other oid; fields text[]; "
                  "clock bigint := 1000 * extract(epoch FROM clock_timestamp()); BEGIN ",
                  (uint32_t)(number ^ number >> 32) | FIRST_OID);
    if (step == RECORD_BEGIN)
        add_creation(sql);
    buffer_printf(sql,
                  "fields := %s; "
                  "IF fields IS NULL THEN RAISE 'large object %% is another program''s', own; "
                  "END IF; "
                  "PERFORM lo_put(own, 0, format('ddlgate %%s %s ', clock + %d)::bytea); ",
                  FIELDS_OF("own"), process, step == RECORD_END ? 0 : LEASE_MS);
    if (step == RECORD_BEGIN)
        buffer_add_text(sql, "RAISE INFO '" NOTICE_PREFIX "% %', "
                             "(1000 * extract(epoch FROM clock_timestamp()))::bigint "
                             "- fields[1]::bigint, fields[2]; ");
    buffer_add_text(sql, "EXCEPTION WHEN OTHERS THEN ");
    if (step == RECORD_BEGIN)
        buffer_add_text(sql, "RAISE INFO '" PROBLEM_PREFIX "%', SQLERRM; ");
    buffer_add_text(sql, "END $$; ");
}

bool lockdb_record_read(const char *message, struct build_record *record)
{
    char *rest;

    if (strncmp(message, PROBLEM_PREFIX, strlen(PROBLEM_PREFIX)) == 0) {
        *record = (struct build_record){.problem = message + strlen(PROBLEM_PREFIX)};
        return true;
    }
    if (strncmp(message, NOTICE_PREFIX, strlen(NOTICE_PREFIX)) != 0)
        return false;
    *record = (struct build_record){.age_ms = strtoll(message + strlen(NOTICE_PREFIX), &rest, 10)};
    record->process = rest + (*rest == ' ');
    return true;
}
