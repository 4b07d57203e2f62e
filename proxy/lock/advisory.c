#include "proxy/lock/advisory.h"

#include "proxy/config/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Claims use one-number keys. Slots use two numbers: the cluster's, and 0 and up. */
#define TURNSTILE VACUUM_SLOT_LIMIT
#define NOTICE_PREFIX "holder "

const char ADVISORY_RELEASE_SQL[] = "SELECT pg_advisory_unlock_all(); RESET application_name";

static uint64_t cluster_key(void)
{
    return claims_hash(0, slice_of(settings.cluster_name));
}

static uint32_t cluster_number(void)
{
    return (uint32_t)(cluster_key() >> 33);
}

/*
 * Names one who has a slot: if there is one, who also has the claim. It shows "ddlgate PID TABLE"
 * as its application_name.
 */
static void add_holder_notice(struct buffer *sql, uint64_t claim)
{
    buffer_printf(
        sql,
        "RAISE INFO '" NOTICE_PREFIX "%%', (WITH held AS (SELECT * FROM pg_locks "
        "WHERE locktype = 'advisory' AND granted) "
        "SELECT COALESCE(1000 * extract(epoch FROM clock_timestamp() - state_change), 0)::bigint "
        "|| substr(application_name, 8) FROM held JOIN pg_stat_activity USING (pid) "
        "WHERE datname = current_database() AND objsubid = 2 AND classid = %" PRIu32
        " AND objid < %d "
        "ORDER BY pid NOT IN (SELECT pid FROM held WHERE objsubid = 1 AND objid::bigint = %" PRIu32
        "), "
        "state_change LIMIT 1); PERFORM pg_stat_clear_snapshot(); ",
        cluster_number(), TURNSTILE, (uint32_t)claim);
}

static void add_lock(struct buffer *sql, const char *mode, const char *key, uint64_t claim)
{
    buffer_printf(sql, "IF NOT pg_try_advisory_lock%s(%s) THEN ", mode, key);
    add_holder_notice(sql, claim);
    buffer_printf(sql, "PERFORM pg_advisory_lock%s(%s); END IF; ", mode, key);
}

static void add_claim_lock(struct buffer *sql, const struct claim *claim)
{
    uint64_t number = claim->key ^ cluster_key();
    char key[32];

    snprintf(key, sizeof(key), "%" PRId64, (int64_t)number);
    add_lock(sql, claim->exclusive ? "" : "_shared", key, number);
}

static void add_slot_lock(struct buffer *sql, int slot)
{
    char key[32];

    snprintf(key, sizeof(key), "%" PRIu32 ", %d", cluster_number(), slot);
    add_lock(sql, "", key, 0);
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
    add_holder_notice(sql, 0);
    buffer_printf(sql,
                  "END IF; PERFORM pg_sleep(0.01); END LOOP; PERFORM pg_advisory_unlock(%" PRIu32
                  ", %d); ",
                  cluster_number(), TURNSTILE);
}

char *advisory_acquire_sql(const struct claims *claims, uint32_t pid, const char *table)
{
    struct buffer sql = {0};
    char text[64];

    buffer_add_text(&sql, "DO $$ BEGIN ");
    for (size_t i = 0; i < claims->count; i++)
        add_claim_lock(&sql, &claims->items[i]);
    if (settings.vacuum_slots == 1)
        add_slot_lock(&sql, 0);
    else
        add_any_slot_lock(&sql);

    snprintf(text, sizeof(text), "ddlgate %" PRIu32 " %s", pid, table);
    for (char *at = text; *at; at++)
        *at = isprint((unsigned char)*at) ? *at : '?';
    buffer_add_text(&sql, "PERFORM set_config('application_name', convert_from(decode('");
    buffer_add_hex(&sql, text);
    buffer_add_text(&sql, "', 'hex'), 'UTF8'), false); END $$");
    return buffer_take(&sql);
}

bool advisory_read_notice(const char *message, struct holder *holder)
{
    char *rest;

    if (strncmp(message, NOTICE_PREFIX, strlen(NOTICE_PREFIX)) != 0)
        return false;
    holder->age_ms = strtoull(message + strlen(NOTICE_PREFIX), &rest, 10);
    holder->pid = (uint32_t)strtoul(rest, &rest, 10);
    snprintf(holder->table, sizeof(holder->table), "%s", holder->pid && *rest ? rest + 1 : "");
    return true;
}
