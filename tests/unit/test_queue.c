#include "tests/unit/unit.h"

#include "proxy/config/settings.h"
#include "proxy/lock/lock.h"
#include "rules/engine/vacuum_keys.h"

#define SEEDS 300
#define EVENTS_PER_SEED 300
#define CLIENTS 12

/* A bit for each real table. Without a schema, a name may mean either. */
enum {
    A_X = 1,
    B_X = 2,
    A_Y = 4,
    A_Z = 8,
    EVERYTHING = 15
};

static const struct {
    const char *sql;
    unsigned tables;
} VACUUMS[] = {
    {"vacuum a.x", A_X},    {"vacuum db.\"a\".X", A_X},
    {"vacuum b.x", B_X},    {"vacuum x", A_X | B_X},
    {"vacuum a.y", A_Y},    {"vacuum a.z", A_Z},
    {"vacuum z", A_Z},      {"vacuum a.y, b.x", A_Y | B_X},
    {"vacuum", EVERYTHING},
};

static const char *const DATABASES[] = {"sales", "staff"};

static struct lock_request request_for(const char *sql)
{
    struct script *script = parse(sql);
    struct lock_request request = vacuum_lock_request(script->statements);

    script_unref(script);
    return request;
}

static bool conflict(const char *one, const char *other)
{
    struct lock_request a = request_for(one);
    struct lock_request b = request_for(other);
    bool found = lock_keys_conflict(&a.keys, &b.keys);

    lock_request_free(&a);
    lock_request_free(&b);
    return found;
}

TEST(vacuums_conflict_just_when_they_may_share_a_table)
{
    for (size_t i = 0; i < COUNT_OF(VACUUMS); i++) {
        for (size_t j = 0; j < COUNT_OF(VACUUMS); j++)
            assert_int_equal(conflict(VACUUMS[i].sql, VACUUMS[j].sql),
                             (VACUUMS[i].tables & VACUUMS[j].tables) != 0);
    }
}

TEST(names_that_the_server_takes_for_one_conflict)
{
#define NAME_63 "abcdefghijklmnopqrstuvwxyzabcdefghijklmnopqrstuvwxyzabcdefghijk"
    assert_true(conflict("vacuum " NAME_63 "_one", "vacuum " NAME_63 "_two"));
    assert_true(conflict("vacuum caf\xc3\xa9", "vacuum caf\xe9"));
    assert_true(conflict("vacuum U&\"\\0078\"", "vacuum x"));
}

TEST(keys_are_sorted_with_each_key_once)
{
    struct lock_request request = request_for("vacuum b.x, a.x, x, a.y, a.x");

    assert_int_equal(request.keys.count, 6);
    for (size_t i = 1; i < request.keys.count; i++)
        assert_true(request.keys.items[i - 1].key < request.keys.items[i].key);
    lock_request_free(&request);
}

/* FNV-1a's published value for "a". */
TEST(the_hash_that_replicas_share_does_not_change)
{
    assert_int_equal(lock_key_hash(0, slice_of("a")), UINT64_C(0xaf63dc4c8601ec8c));
}

struct client {
    struct lock lock;
    unsigned tables;
    unsigned arrival; /* 0 while it is away */
    bool holding;     /* this and the next are what the specification expects */
    bool yielded;
};

static unsigned seed_in_use;
static struct client clients[CLIENTS];

#define check(condition)                                                                           \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u: %s", seed_in_use, #condition);                                      \
    } while (0)

static bool are_rivals(const struct client *client, const struct client *other)
{
    return other != client && other->arrival &&
           other->lock.request.class == client->lock.request.class;
}

/* Whether a slot is free, and its tables are neither in use nor wanted by an earlier waiter. */
static bool may_run(const struct client *client)
{
    unsigned holders = 0;

    for (struct client *other = clients; other < clients + CLIENTS; other++) {
        if (!are_rivals(client, other) || other->yielded)
            continue;
        if (other->tables & client->tables && (other->holding || other->arrival < client->arrival))
            return false;
        holders += other->holding;
    }
    return client->lock.request.class == LOCK_MODEL || holders < settings.vacuum_slots;
}

static struct client *first_that_may_run(void)
{
    struct client *first = NULL;

    for (struct client *each = clients; each < clients + CLIENTS; each++) {
        if (each->arrival && !each->holding && !each->yielded && may_run(each) &&
            (!first || each->arrival < first->arrival))
            first = each;
    }
    return first;
}

static void check_blocker(const struct client *client)
{
    struct lock_holder holder;
    bool blocked = lock_blocker(&client->lock, &holder);

    check(blocked == (!client->holding && !client->yielded));
    if (!blocked)
        return;
    const struct client *blocker = &clients[holder.pid - 1];

    check(client->lock.waited && blocker->holding && are_rivals(client, blocker));
    check(strcmp(holder.label, blocker->lock.request.label) == 0);
    check(holder.same_database == (blocker->lock.database == client->lock.database));
}

static void check_status(void)
{
    static const char *const LISTS[][2] = {
        [LOCK_VACUUM] = {"waiters", "holders"},
        [LOCK_MODEL] = {"model_waiters", "model_holders"},
    };
    size_t counts[LOCK_CLASS_COUNT][2] = {};
    json_t *status = locks_status();

    for (struct client *each = clients; each < clients + CLIENTS; each++)
        counts[each->lock.request.class][each->holding] += each->arrival != 0;
    for (size_t class = 0; class < LOCK_CLASS_COUNT; class++) {
        for (size_t held = 0; held < 2; held++)
            check(json_array_size(json_object_get(status, LISTS[class][held])) ==
                  counts[class][held]);
    }
    json_decref(status);
}

/*
 * The oldest waiter is hindered only by holders, and none can join them, so it must get the lock.
 */
static void check_against_specification(void)
{
    for (struct client *due; (due = first_that_may_run());)
        due->holding = true;
    for (struct client *each = clients; each < clients + CLIENTS; each++) {
        if (!each->arrival)
            continue;
        check((each->lock.state == LOCK_HELD) == each->holding);
        check((each->lock.state == LOCK_YIELDED) == each->yielded);
        check_blocker(each);
    }
}

static void on_change(struct lock *lock)
{
    check(lock->state == LOCK_HELD);
}

static void arrive(struct client *client, unsigned time, unsigned *seed)
{
    size_t choice = (size_t)rand_r(seed) % COUNT_OF(VACUUMS);

    *client = (struct client){.tables = VACUUMS[choice].tables, .arrival = time};
    client->lock = (struct lock){
        .request = request_for(VACUUMS[choice].sql),
        .pid = (uint32_t)(client - clients) + 1,
        .database = DATABASES[rand_r(seed) % 2],
        .on_change = on_change,
    };
    client->lock.request.class = rand_r(seed) % 2 ? LOCK_MODEL : LOCK_VACUUM;
    lock_acquire(&client->lock);
}

static void leave(struct client *client)
{
    lock_release(&client->lock);
    lock_request_free(&client->lock.request);
    *client = (struct client){};
}

static void act(struct client *client, unsigned time, unsigned *seed)
{
    int dice = rand_r(seed) % 4;

    if (!client->arrival) {
        arrive(client, time, seed);
    } else if (client->holding && dice == 0) {
        client->holding = false;
        client->yielded = true;
        lock_yield(&client->lock);
    } else if (client->holding || dice == 0) {
        leave(client); /* it has finished, been cancelled or died */
    } else if (client->yielded) {
        client->yielded = false;
        lock_resume(&client->lock);
    }
}

TEST(random_arrivals_yields_and_departures_are_served_safely_and_in_turn)
{
    for (seed_in_use = 0; seed_in_use < SEEDS; seed_in_use++) {
        unsigned seed = seed_in_use;

        settings.vacuum_slots = 1 + seed % 4;
        for (unsigned time = 1; time <= EVENTS_PER_SEED; time++) {
            act(&clients[(size_t)rand_r(&seed) % CLIENTS], time, &seed);
            check_against_specification();
        }
        check_status();
        for (struct client *each = clients; each < clients + CLIENTS; each++) {
            if (each->arrival)
                leave(each);
        }
        check_status();
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vacuums_conflict_just_when_they_may_share_a_table),
        cmocka_unit_test(names_that_the_server_takes_for_one_conflict),
        cmocka_unit_test(keys_are_sorted_with_each_key_once),
        cmocka_unit_test(the_hash_that_replicas_share_does_not_change),
        cmocka_unit_test(random_arrivals_yields_and_departures_are_served_safely_and_in_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
