#include "proxy/lock/lockdb_sql.h"

#include "proxy/config/settings.h"
#include "proxy/lock/lockdb_record.h"
#include "proxy/net/clock.h"
#include "proxy/observe/log.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Keys are advisory locks of one number. Slots have two numbers: the cluster's, and 0 and up. */
#define TURNSTILE VACUUM_SLOT_LIMIT
#define NOTICE_PREFIX "holder "
#define DESCRIPTION_PREFIX "-- "

/* Sessions for model locks leave this many connections free, for VACUUMs' sessions to take. */
#define SPARE_CONNECTIONS 8

/*
 * The server frees the locks of a replica that it has not heard from for 15 s, and stops waiting
 * for locks on behalf of one that has closed. A server that lacks a setting passes it over.
 */
static const char SESSION_SETTINGS[] =
    "SELECT pg_catalog.set_config(name, value, false) FROM pg_catalog.pg_settings JOIN (VALUES "
    "('tcp_keepalives_idle', '5'), ('tcp_keepalives_interval', '2'), "
    "('tcp_keepalives_count', '5'), ('tcp_user_timeout', '15000'), "
    "('client_connection_check_interval', '500'), ('statement_timeout', '0'), "
    "('lock_timeout', '0'), ('transaction_timeout', '0'), ('idle_session_timeout', '0'), "
    "('default_transaction_isolation', 'read committed'), "
    "('search_path', 'pg_catalog')) AS wanted (name, value) USING (name); ";

/*
 * PostgreSQL 13 lacks client_connection_check_interval, so a session that was closed while it
 * waited goes on waiting. Its successor therefore ends it. A cancel request would need a blocking
 * call, and could arrive too early.
 */
static void add_predecessors_end(struct buffer *sql, const char *tag)
{
    buffer_printf(sql,
                  "DO $$ BEGIN PERFORM pg_terminate_backend(pid) FROM pg_stat_activity "
                  "WHERE usename = session_user AND state = 'active' AND "
                  "starts_with(query, '" DESCRIPTION_PREFIX "%s'); "
                  "EXCEPTION WHEN insufficient_privilege THEN END $$; ",
                  tag);
}

static void add_room_check(struct buffer *sql)
{
    buffer_printf(sql,
                  "DO $$ BEGIN IF (SELECT sum(numbackends) FROM pg_stat_database) + %d > "
                  "current_setting('max_connections')::int - "
                  "current_setting('superuser_reserved_connections')::int THEN "
                  "RAISE 'too few connections are free for another model lock; "
                  "raise max_connections'; END IF; END $$",
                  SPARE_CONNECTIONS);
}

char *lockdb_sql_set_up(const char *tag, bool leaves_room)
{
    struct buffer sql = {};

    buffer_add_text(&sql, SESSION_SETTINGS);
    add_predecessors_end(&sql, tag);
    if (leaves_room)
        add_room_check(&sql);
    return buffer_take(&sql);
}

static uint64_t cluster_key(void)
{
    return lock_key_hash(0, slice_of(settings.cluster_name));
}

static uint32_t cluster_number(void)
{
    return (uint32_t)(cluster_key() >> 33);
}

static uint64_t advisory_number(enum lock_class class, uint64_t key)
{
    return key ^
           (class == LOCK_VACUUM ? cluster_key() : lock_key_hash(cluster_key(), slice_of("model")));
}

/*
 * The notice is "holder AGE PID TABLE", from the holder's application_name, and then the first line
 * of the holder's SQL. It prefers a session that has the wanted number. A VACUUM may instead be
 * waiting for any session that has a slot.
 */
static void add_holder_notice(struct buffer *sql, enum lock_class class, uint64_t number)
{
    buffer_printf(sql,
                  "RAISE INFO '" NOTICE_PREFIX "%%', (WITH held AS (SELECT *, objsubid = 1 AND "
                  "classid::bigint = %" PRIu32 " AND objid::bigint = %" PRIu32 " AS wanted "
                  "FROM pg_locks WHERE locktype = 'advisory' AND granted) "
                  "SELECT COALESCE(1000 * extract(epoch FROM clock_timestamp() - state_change), "
                  "0)::bigint || substr(application_name, 8) || chr(10) || "
                  "split_part(query, chr(10), 1) FROM held JOIN pg_stat_activity USING (pid) "
                  "WHERE datname = current_database() AND ",
                  (uint32_t)(number >> 32), (uint32_t)number);
    if (class == LOCK_VACUUM)
        buffer_printf(sql, "objsubid = 2 AND classid = %" PRIu32 " AND objid < %d ",
                      cluster_number(), TURNSTILE);
    else
        buffer_add_text(sql, "wanted AND application_name LIKE 'ddlgate %' ");
    buffer_add_text(sql, "ORDER BY pid NOT IN (SELECT pid FROM held WHERE wanted), state_change "
                         "LIMIT 1); PERFORM pg_stat_clear_snapshot(); ");
}

static void add_key_lock(struct buffer *sql, enum lock_class class, const struct lock_key *key)
{
    uint64_t number = advisory_number(class, key->key);
    const char *mode = key->exclusive ? "" : "_shared";

    buffer_printf(sql, "IF NOT pg_try_advisory_lock%s(%" PRId64 ") THEN ", mode, (int64_t)number);
    add_holder_notice(sql, class, number);
    buffer_printf(sql, "PERFORM pg_advisory_lock%s(%" PRId64 "); END IF; ", mode, (int64_t)number);
}

static void add_slot_lock(struct buffer *sql, int slot)
{
    buffer_printf(sql, "IF NOT pg_try_advisory_lock(%" PRIu32 ", %d) THEN ", cluster_number(),
                  slot);
    add_holder_notice(sql, LOCK_VACUUM, 0);
    buffer_printf(sql, "PERFORM pg_advisory_lock(%" PRIu32 ", %d); END IF; ", cluster_number(),
                  slot);
}

/* Nothing waits for "any one of these locks", so the first in line at a turnstile polls them. */
static void add_any_slot_lock(struct buffer *sql)
{
    add_slot_lock(sql, TURNSTILE);
    buffer_printf(sql,
                  "<<polling>> FOR attempt IN 1..2147483647 LOOP FOR slot IN 0..%u LOOP "
                  "EXIT polling WHEN pg_try_advisory_lock(%" PRIu32 ", slot); END LOOP; "
                  "IF attempt = 1 THEN ",
                  settings.vacuum_slots - 1, cluster_number());
    add_holder_notice(sql, LOCK_VACUUM, 0);
    buffer_printf(sql,
                  "END IF; PERFORM pg_sleep(0.01); END LOOP; PERFORM pg_advisory_unlock(%" PRIu32
                  ", %d); ",
                  cluster_number(), TURNSTILE);
}

/*
 * application_name has only 63 bytes, so the rest of what waiters learn is a comment, which they
 * read in pg_stat_activity.query. The JSON is ASCII and has no line break. held_ms is the lock's
 * age when this SQL is sent.
 */
static void add_description(struct buffer *sql, const char *tag, const struct lock *lock)
{
    uint64_t held_ms = lock->state == LOCK_HELD ? now() - lock->granted_at : 0;
    json_t *fields = json_pack("{s:o,s:o*,s:I,s:I}", "table", log_text(lock->request.label), "node",
                               log_text(lock->node), "database_key",
                               (json_int_t)lock_database_key(lock), "held_ms", (json_int_t)held_ms);
    char *text = must(json_dumps(fields, JSON_ENSURE_ASCII));

    buffer_printf(sql, DESCRIPTION_PREFIX "%s %s\n", tag, text);
    free(text);
    json_decref(fields);
}

static void add_application_name(struct buffer *sql, const struct lock *lock)
{
    char name[64];

    snprintf(name, sizeof(name), "ddlgate %" PRIu32 " %s", lock->pid, lock->request.label);
    for (char *at = name; *at; at++)
        *at = isprint((unsigned char)*at) ? *at : '?';
    buffer_add_text(sql, "PERFORM set_config('application_name', convert_from(decode('");
    buffer_add_hex(sql, name);
    buffer_add_text(sql, "', 'hex'), 'UTF8'), false); ");
}

static void add_record(struct buffer *sql, const char *process, const struct lock *lock,
                       enum record_step step)
{
    lockdb_record_write(sql, advisory_number(LOCK_MODEL, lock->request.keys.items[0].key), process,
                        step);
}

char *lockdb_sql_acquire(const char *process, const char *tag, const struct lock *lock)
{
    const struct lock_request *request = &lock->request;
    struct buffer sql = {};

    add_description(&sql, tag, lock);
    buffer_add_text(&sql, "DO $$ BEGIN ");
    for (size_t i = 0; i < request->keys.count; i++)
        add_key_lock(&sql, request->class, &request->keys.items[i]);
    if (request->class == LOCK_VACUUM && settings.vacuum_slots == 1)
        add_slot_lock(&sql, 0);
    else if (request->class == LOCK_VACUUM)
        add_any_slot_lock(&sql);
    add_application_name(&sql, lock);
    buffer_add_text(&sql, "END $$; ");
    if (request->class == LOCK_MODEL)
        add_record(&sql, process, lock, RECORD_BEGIN);
    return buffer_take(&sql);
}

char *lockdb_sql_renew(const char *process, const char *tag, const struct lock *lock)
{
    struct buffer sql = {};

    add_description(&sql, tag, lock);
    add_record(&sql, process, lock, RECORD_RENEW);
    return buffer_take(&sql);
}

char *lockdb_sql_release(const char *process, const struct lock *lock)
{
    struct buffer sql = {};

    /* The record must be committed before the next holder can have the lock. */
    if (lock->request.class == LOCK_MODEL) {
        buffer_add_text(&sql, "BEGIN; ");
        add_record(&sql, process, lock, RECORD_END);
        buffer_add_text(&sql, "COMMIT; ");
    }
    buffer_add_text(&sql, "SELECT pg_advisory_unlock_all(); RESET application_name");
    return buffer_take(&sql);
}

/* There is no description if the holder is of version 0.1.0, or if its role is another. */
static void read_description(const char *line, struct lock_holder *holder)
{
    json_t *fields = json_loads(strchrnul(line, '{'), 0, NULL);
    const char *label;
    const char *node = "";
    json_int_t database_key;
    json_int_t held_ms = 0;

    if (json_unpack(fields, "{s:s,s?s,s:I,s?I}", "table", &label, "node", &node, "database_key",
                    &database_key, "held_ms", &held_ms) == 0) {
        snprintf(holder->label, sizeof(holder->label), "%s", label);
        snprintf(holder->node, sizeof(holder->node), "%s", node);
        holder->database_key = (uint64_t)database_key;
        holder->age_ms += (uint64_t)held_ms;
    }
    json_decref(fields);
}

bool lockdb_sql_read_notice(const char *message, struct lock_holder *holder)
{
    char *rest;

    if (strncmp(message, NOTICE_PREFIX, strlen(NOTICE_PREFIX)) != 0)
        return false;
    *holder = (struct lock_holder){.age_ms = strtoull(message + strlen(NOTICE_PREFIX), &rest, 10)};
    holder->pid = (uint32_t)strtoul(rest, &rest, 10);
    if (holder->pid && *rest == ' ') {
        size_t length = strcspn(++rest, "\n");

        snprintf(holder->label, sizeof(holder->label), "%.*s", (int)length, rest);
        read_description(rest + length, holder);
    }
    return true;
}
