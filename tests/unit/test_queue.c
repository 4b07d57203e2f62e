#include "tests/unit/unit.h"

#include "rules/queue.h"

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

static struct claims claims_for(const char *sql)
{
    struct script *script = parse(sql);
    struct claims claims = claims_of(script->statements);

    script_unref(script);
    return claims;
}

static bool conflict(const char *one, const char *other)
{
    struct claims a = claims_for(one);
    struct claims b = claims_for(other);
    bool found = claims_conflict(&a, &b);

    free(a.items);
    free(b.items);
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

TEST(claims_are_sorted_with_each_key_once)
{
    struct claims claims = claims_for("vacuum b.x, a.x, x, a.y, a.x");

    assert_int_equal(claims.count, 6);
    for (size_t i = 1; i < claims.count; i++)
        assert_true(claims.items[i - 1].key < claims.items[i].key);
    free(claims.items);
}

/* FNV-1a's published value for "a". */
TEST(the_hash_that_replicas_share_does_not_change)
{
    assert_int_equal(claims_hash(0, slice_of("a")), UINT64_C(0xaf63dc4c8601ec8c));
}

struct client {
    struct place place;
    unsigned tables;
    unsigned arrival; /* 0 while it is away */
};

struct world {
    unsigned seed;
    struct queue queue;
    struct client clients[CLIENTS];
};

#define check(world, condition)                                                                    \
    do {                                                                                           \
        if (!(condition))                                                                          \
            fail_msg("seed %u: %s", (world)->seed, #condition);                                    \
    } while (0)

/* Whether its tables are neither in use, nor wanted by someone who came earlier. */
static bool is_unhindered(const struct world *world, const struct client *client)
{
    for (const struct client *other = world->clients; other < world->clients + CLIENTS; other++) {
        if (other != client && other->arrival && other->tables & client->tables &&
            (other->place.holding || other->arrival < client->arrival))
            return false;
    }
    return true;
}

static const struct client *first_unhindered_waiter(const struct world *world)
{
    const struct client *first = NULL;

    for (const struct client *each = world->clients; each < world->clients + CLIENTS; each++) {
        if (each->arrival && !each->place.holding && is_unhindered(world, each) &&
            (!first || each->arrival < first->arrival))
            first = each;
    }
    return first;
}

static unsigned count_holders(const struct world *world)
{
    unsigned count = 0;

    for (size_t i = 0; i < CLIENTS; i++)
        count += world->clients[i].place.holding;
    return count;
}

/* The oldest waiter is hindered only by holders, and none can join them, so its turn must come. */
static void admit(struct world *world)
{
    for (const struct client *due = world->clients; due;) {
        due = count_holders(world) < world->queue.slots ? first_unhindered_waiter(world) : NULL;
        check(world, queue_admit(&world->queue) == (due ? &due->place : NULL));
    }
    check(world, world->queue.held == count_holders(world));
    check(world, world->queue.held <= world->queue.slots);
    for (const struct place *waiter = world->queue.waiters; waiter; waiter = waiter->next)
        check(world, queue_blocker(&world->queue, waiter)->holding);
}

static void leave(struct world *world, struct client *client)
{
    queue_leave(&world->queue, &client->place);
    client->arrival = 0;
    admit(world);
}

static void live(unsigned seed, const struct claims claims[])
{
    struct world world = {.seed = seed, .queue.slots = 1 + seed % 4};

    for (unsigned time = 1; time <= EVENTS_PER_SEED; time++) {
        struct client *client = &world.clients[(size_t)rand_r(&seed) % CLIENTS];
        size_t choice = (size_t)rand_r(&seed) % COUNT_OF(VACUUMS);

        if (!client->arrival) {
            *client = (struct client){{.claims = claims[choice]}, VACUUMS[choice].tables, time};
            queue_join(&world.queue, &client->place);
            admit(&world);
        } else if (client->place.holding || rand_r(&seed) % 4 == 0) {
            leave(&world, client); /* it has finished, been cancelled or died */
        }
    }
    while (world.queue.holders)
        leave(&world, CONTAINER_OF(world.queue.holders, struct client, place));
    check(&world, !world.queue.waiters && !world.queue.held);
}

TEST(random_arrivals_and_departures_are_served_safely_and_in_turn)
{
    struct claims claims[COUNT_OF(VACUUMS)];

    for (size_t i = 0; i < COUNT_OF(VACUUMS); i++)
        claims[i] = claims_for(VACUUMS[i].sql);
    for (unsigned seed = 0; seed < SEEDS; seed++)
        live(seed, claims);
    for (size_t i = 0; i < COUNT_OF(VACUUMS); i++)
        free(claims[i].items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vacuums_conflict_just_when_they_may_share_a_table),
        cmocka_unit_test(names_that_the_server_takes_for_one_conflict),
        cmocka_unit_test(claims_are_sorted_with_each_key_once),
        cmocka_unit_test(the_hash_that_replicas_share_does_not_change),
        cmocka_unit_test(random_arrivals_and_departures_are_served_safely_and_in_turn),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
