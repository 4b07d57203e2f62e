#include "proxy/lock/advisory.h"

#include "proxy/config/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

/* Claims use one-number keys. Slots use two numbers: the cluster's, and 0 and up. */
#define TURNSTILE VACUUM_SLOT_LIMIT
#define NOTICE_PREFIX "holder "

/* A holder shows "ddlgate PID TABLE" as its application_name. */
#define RAISE_HOLDER                                                                               \
    "RAISE INFO '" NOTICE_PREFIX "%%', (SELECT "                                                   \
    "COALESCE(1000 * extract(epoch FROM clock_timestamp() - a.state_change), 0)::bigint "          \
    "|| substr(a.application_name, 8) FROM pg_locks l JOIN pg_stat_activity a USING (pid) "        \
    "WHERE l.locktype = 'advisory' AND l.granted AND l.objsubid = 2 AND l.classid = %" PRIu32 " "  \
    "AND l.objid < %d ORDER BY a.state_change LIMIT 1); PERFORM pg_stat_clear_snapshot(); "

const char ADVISORY_RELEASE_SQL[] = "SELECT pg_advisory_unlock_all(); RESET application_name";

static uint64_t cluster_key(void)
{
    return claims_hash(0, slice_of(settings.cluster_name));
}

static uint32_t cluster_number(void)
{
    return (uint32_t)(cluster_key() >> 33);
}

static void add_lock(struct buffer *sql, const char *mode, const char *key)
{
    buffer_printf(sql, "IF NOT pg_try_advisory_lock%s(%s) THEN " RAISE_HOLDER, mode, key,
                  cluster_number(), TURNSTILE);
    buffer_printf(sql, "PERFORM pg_advisory_lock%s(%s); END IF; ", mode, key);
}

static void add_slot_lock(struct buffer *sql, int slot)
{
    char key[32];

    snprintf(key, sizeof(key), "%" PRIu32 ", %d", cluster_number(), slot);
    add_lock(sql, "", key);
}

/* Nothing waits for "any one of these locks", so the first in line at a turnstile polls them. */
static void add_any_slot_lock(struct buffer *sql)
{
    add_slot_lock(sql, TURNSTILE);
    buffer_printf(sql,
                  "<<polling>> FOR attempt IN 1..2147483647 LOOP FOR slot IN 0..%u LOOP "
                  "EXIT polling WHEN pg_try_advisory_lock(%" PRIu32 ", slot); END LOOP; "
                  "IF attempt = 1 THEN " RAISE_HOLDER "END IF; PERFORM pg_sleep(0.01); END LOOP; "
                  "PERFORM pg_advisory_unlock(%" PRIu32 ", %d); ",
                  settings.vacuum_slots - 1, cluster_number(), cluster_number(), TURNSTILE,
                  cluster_number(), TURNSTILE);
}

char *advisory_acquire_sql(const struct claims *claims, uint32_t pid, const char *table)
{
    struct buffer sql = {0};
    char text[64];

    buffer_add_text(&sql, "DO $$ BEGIN ");
    for (size_t i = 0; i < claims->count; i++) {
        snprintf(text, sizeof(text), "%" PRId64, (int64_t)(claims->items[i].key ^ cluster_key()));
        add_lock(&sql, claims->items[i].exclusive ? "" : "_shared", text);
    }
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
