#include "proxy/audit/ledger.h"

#include "proxy/observe/events.h"

#include <stdlib.h>

/* For all ledgers together. Past the second, objects are still judged but cannot be restored. */
#define COUNT_LIMIT 50000
#define DEFINITIONS_LIMIT (64 * MIB)

static size_t total_count;
static size_t total_bytes;
static uint64_t last_id;

bool doubt_is(const struct doubt *doubt, const char *kind)
{
    return strcmp(field_text(doubt->item, "kind"), kind) == 0;
}

void ledger_remove(struct ledger *ledger, struct doubt *doubt)
{
    HASH_DELETE(hh, ledger->doubts, doubt);
    HASH_DELETE(by_id, ledger->ids, doubt);
    total_count--;
    total_bytes -= doubt->bytes;
    json_decref(doubt->item);
    json_decref(doubt->origin);
    free(doubt->owner);
    free(doubt);
}

/* The same object is listed at the swap and again at the backup's drop. */
static json_t *better_item(json_t *earlier, json_t *later)
{
    bool is_worse =
        json_is_true(json_object_get(later, "late")) || !field_text(later, "definition");

    return is_worse && field_text(earlier, "definition") ? earlier : later;
}

static size_t fit_in_limit(json_t *item)
{
    static const char *const bulky[] = {"definition", "privileges", "needs", "sql"};

    if (total_bytes + json_dumpb(item, NULL, 0, JSON_COMPACT) > DEFINITIONS_LIMIT) {
        for (size_t i = 0; i < COUNT_OF(bulky); i++)
            json_object_del(item, bulky[i]);
    }
    return json_dumpb(item, NULL, 0, JSON_COMPACT);
}

/* An object that is listed again gets a new id, so that a verdict still on its way misses it. */
bool ledger_add(struct ledger *ledger, json_t *item, json_t *origin, uint64_t now)
{
    const char *key = field_text(item, "key");
    struct doubt *earlier;

    if (!key || !field_text(item, "kind") || !field_text(item, "name"))
        return false;
    HASH_FIND_STR(ledger->doubts, key, earlier);
    if (!earlier && total_count == COUNT_LIMIT)
        return false;

    struct doubt *doubt = xalloc(sizeof(*doubt));
    doubt->item = json_incref(earlier ? better_item(earlier->item, item) : item);
    if (earlier)
        ledger_remove(ledger, earlier);
    doubt->id = ++last_id;
    doubt->origin = json_incref(origin);
    doubt->conn_id = field_number(origin, "conn");
    doubt->noted_at = now;
    doubt->bytes = fit_in_limit(doubt->item);
    total_count++;
    total_bytes += doubt->bytes;
    key = field_text(doubt->item, "key");
    HASH_ADD_KEYPTR(hh, ledger->doubts, key, strlen(key), doubt);
    HASH_ADD(by_id, ledger->ids, id, sizeof(doubt->id), doubt);
    return true;
}

char *ledger_take_probes(struct ledger *ledger, uint64_t conn_id)
{
    json_t *probes = json_array();

    for (struct doubt *doubt = ledger->doubts; doubt; doubt = doubt->hh.next) {
        if (conn_id && doubt->conn_id != conn_id)
            continue;
        json_t *probe = json_pack("{s:I,s:s}", "id", (json_int_t)doubt->id, "kind",
                                  field_text(doubt->item, "kind"));

        json_object_update(probe, json_object_get(doubt->item, "probe"));
        json_array_append_new(probes, probe);
        doubt->finding = FINDING_UNKNOWN;
    }
    char *text = must(json_dumps(probes, JSON_COMPACT));
    json_decref(probes);
    return text;
}

static void apply_verdict(struct ledger *ledger, struct doubt *doubt, const char *verdict,
                          const char *owner)
{
    static const char *const words[] = {
        [FINDING_MISSING] = "missing", [FINDING_HOMELESS] = "homeless", [FINDING_MOOT] = "moot"};

    if (strcmp(verdict, "present") == 0) {
        ledger_remove(ledger, doubt);
        return;
    }
    for (enum finding finding = FINDING_MISSING; finding < COUNT_OF(words); finding++) {
        if (strcmp(verdict, words[finding]) == 0)
            doubt->finding = finding;
    }
    free(doubt->owner);
    doubt->owner = xstrdup(owner);
}

void ledger_apply_verdicts(struct ledger *ledger, const json_t *report)
{
    const char *sqlstate = field_text(report, "sqlstate");
    const char *key;
    json_t *verdict;

    if (sqlstate)
        snprintf(ledger->sqlstate, sizeof(ledger->sqlstate), "%s", sqlstate);
    json_object_foreach (json_object_get(report, "verdicts"), key, verdict) {
        uint64_t id = strtoull(key, NULL, 10);
        struct doubt *doubt;

        HASH_FIND(by_id, ledger->ids, &id, sizeof(id), doubt);
        if (doubt && json_is_string(verdict))
            apply_verdict(ledger, doubt, json_string_value(verdict), field_text(report, "owner"));
    }
}
