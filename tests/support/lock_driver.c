/*
 * The lock manager as a replica of its own, for tests that need more locks than they could hold
 * through dbt. The argument is the lock database's URL. Each line of input gets a line of JSON:
 *
 *     vacuum|model PID DATABASE TABLE    acquires a lock
 *     release|yield|resume|show PID
 */
#include "proxy/config/settings.h"
#include "proxy/lock/lock.h"
#include "proxy/lock/lockdb.h"

#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#define PID_LIMIT 256

static struct client {
    struct lock lock;
    char database[64];
    char node[320];
} clients[PID_LIMIT];

static void ignore_change(struct lock *lock)
{
    (void)lock;
}

static void acquire(struct client *client, enum lock_class class, const char *arguments)
{
    char table[256];

    if (sscanf(arguments, "%63s %255s", client->database, table) != 2)
        abort();
    snprintf(client->node, sizeof(client->node), "model.%s", table);
    client->lock = (struct lock){
        .request = {.class = class, .label = xstrdup(table)},
        .pid = (uint32_t)(client - clients),
        .node = client->node,
        .database = client->database,
        .on_change = ignore_change,
    };
    lock_keys_add(&client->lock.request.keys, lock_key_hash(0, slice_of(table)), true);
    lock_acquire(&client->lock);
}

static void show(const struct lock *lock)
{
    struct lock_holder holder = {};
    bool blocked = lock->request.label && lock_blocker(lock, &holder);
    json_t *state =
        json_pack("{s:b,s:b,s:b,s:b,s:{s:i,s:s,s:s,s:b}}", "held", lock->state == LOCK_HELD,
                  "waited", lock->waited, "unshared", lock->unshared, "blocked", blocked, "holder",
                  "pid", (int)holder.pid, "table", holder.label, "node", holder.node,
                  "same_database", holder.same_database);

    json_dumpf(state, stdout, 0);
    putchar('\n');
    fflush(stdout);
    json_decref(state);
}

static void obey(const char *line)
{
    size_t verb_length = strcspn(line, " ");
    char *arguments;
    struct client *client = &clients[strtoul(line + verb_length, &arguments, 10) % PID_LIMIT];

    if (strncmp(line, "vacuum", verb_length) == 0) {
        acquire(client, LOCK_VACUUM, arguments);
    } else if (strncmp(line, "model", verb_length) == 0) {
        acquire(client, LOCK_MODEL, arguments);
    } else if (strncmp(line, "yield", verb_length) == 0) {
        lock_yield(&client->lock);
    } else if (strncmp(line, "resume", verb_length) == 0) {
        lock_resume(&client->lock);
    } else if (strncmp(line, "release", verb_length) == 0) {
        lock_release(&client->lock);
        lock_request_free(&client->lock.request);
    }
    show(&client->lock);
}

/* The test awaits each answer, so input never holds more than one line. */
static void on_input(uv_poll_t *input, int status, int events)
{
    char line[512];

    (void)status, (void)events;
    if (fgets(line, sizeof(line), stdin)) {
        obey(line);
        return;
    }
    uv_close((uv_handle_t *)input, NULL);
    lockdb_stop();
}

int main(int argc, char **argv)
{
    uv_poll_t input;

    settings.lock_url = argv[argc - 1];
    settings.cluster_name = "default";
    settings.vacuum_slots = 1;
    char *problem = lockdb_start();
    if (problem) {
        fprintf(stderr, "%s\n", problem);
        free(problem);
        return EXIT_FAILURE;
    }
    uv_poll_init(uv_default_loop(), &input, STDIN_FILENO);
    uv_poll_start(&input, UV_READABLE, on_input);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    return uv_loop_close(uv_default_loop()) != 0;
}
