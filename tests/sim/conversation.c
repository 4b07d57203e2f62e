#include "tests/sim/conversation.h"

#include "base/budget.h"
#include "proxy/lock/lock.h"
#include "proxy/login/greeting.h"
#include "proxy/observe/counters.h"
#include "proxy/observe/log.h"
#include "proxy/relay/relay.h"
#include "proxy/wire/conn.h"
#include "proxy/wire/message.h"

#define LINK_LIMIT 4
#define TICKS_A_SECOND 20

static struct link links[LINK_LIMIT];
static size_t link_count;
static void (*send_in_protocol)(struct peer *client, const char *sql);

int use_simple_protocol(void **state)
{
    (void)state;
    events_subscribe(log_on_event);
    events_subscribe(counters_on_event);
    settings = (struct settings){
        .command = COMMAND_SERVE, .log_format = LOG_FORMAT_TEXT, .vacuum_slots = 1};
    send_in_protocol = client_send_query;
    return !greeting_set_limit();
}

int use_extended_protocol(void **state)
{
    int status = use_simple_protocol(state);

    send_in_protocol = client_send_extended;
    return status;
}

int hang_up_all(void **state)
{
    (void)state;
    for (struct link *link = links; link < links + link_count; link++) {
        peer_end(&link->session.client, true);
        peer_end(&link->session.server, true);
    }
    settle();
    for (; link_count; link_count--) {
        server_free(&links[link_count - 1].server);
        buffer_free(&links[link_count - 1].replies);
    }
    buffer_free(&world_log);
    locks_update_gauges();
    return conns_count() || budget_used() || metrics[METRIC_VACUUM_RUNNING] ||
           metrics[METRIC_VACUUM_WAITING] || metrics[METRIC_VACUUM_OWED];
}

void enable_rules(const char *names)
{
    char *list = xformat(",%s,", names);

    for (unsigned i = 0; RULES[i]; i++) {
        char *item = xformat(",%s,", RULES[i]->name);

        settings.rules.disabled |= (rule_set)!strstr(list, item) << i;
        free(item);
    }
    free(list);
}

static void send_parameter(struct link *link, const char *name, const char *value)
{
    struct buffer body = {};

    write_string(&body, name);
    write_string(&body, value);
    peer_send_message(&link->session.server, MSG_PARAMETER_STATUS, buffer_slice(&body));
    buffer_free(&body);
}

struct link *connect_as(const char *application_name, const char *server_version)
{
    assert_true(link_count < LINK_LIMIT);
    struct link *link = &links[link_count++];

    *link = (struct link){.key = {0, 0, 0, (char)link_count}};
    world_accept(&link->session);
    world_log_in(&link->session);
    send_parameter(link, "application_name", application_name);
    send_parameter(link, "server_version", server_version);
    peer_send_message(&link->session.server, MSG_BACKEND_KEY,
                      (struct slice){link->key, sizeof(link->key)});
    peer_send_message(&link->session.server, MSG_READY, BYTES("I"));
    world_settle(&link->session);
    assert_replies(link, "<I>");
    return link;
}

void settle(void)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (struct link *link = links; link < links + link_count; link++) {
            moved |= world_settle(&link->session);
            moved |= server_serve(&link->server, &link->session.server);
        }
    }
}

void send_sql(struct link *link, const char *sql)
{
    send_in_protocol(&link->session.client, sql);
    settle();
}

void pass_seconds(unsigned seconds)
{
    for (unsigned tick = 0; tick < seconds * TICKS_A_SECOND; tick++) {
        world_pass_time(1000 / TICKS_A_SECOND);
        settle();
    }
}

void stop_stalling(struct link *link)
{
    link->server.stalls_on = NULL;
    settle();
}

void disconnect(struct link *link)
{
    peer_end(&link->session.client, true);
    settle();
}

bool cancel(struct link *link)
{
    struct sockaddr_storage address;
    enum cancel_route route = relay_cancel((struct slice){link->key, sizeof(link->key)}, &address);

    settle();
    return route != CANCEL_DONE;
}

const char *take_replies(struct link *link)
{
    struct buffer *text = &link->replies;
    struct slice body;

    buffer_free(text);
    for (char type; (type = peer_take_message(&link->session.client, &body));) {
        if (type == MSG_COMMAND_COMPLETE)
            buffer_printf(text, " %s", body.data);
        else if (type == MSG_ERROR)
            buffer_printf(text, " %s", message_field(body, FIELD_SQLSTATE));
        else if (type == MSG_NOTICE)
            buffer_add_text(text, " notice");
        else if (type == MSG_READY)
            buffer_printf(text, " <%c>", *body.data);
    }
    return text->length ? text->data + 1 : "";
}

char *take_history(struct link *link)
{
    return link->server.history.length ? buffer_take(&link->server.history) : xstrdup("");
}

unsigned count_logged(const char *event, const char *text)
{
    char *log = xstrdup(world_log.data);
    char *word = xformat(" %s ", event);
    unsigned count = 0;

    for (char *line, *rest = log; (line = strsep(&rest, "\n"));)
        count += strstr(line, word) && strstr(line, text);
    free(word);
    free(log);
    return count;
}
