#include "tests/fuzz/play.h"

#include "base/budget.h"
#include "parser/split.h"
#include "proxy/config/settings.h"
#include "proxy/lock/lock.h"
#include "proxy/login/greeting.h"
#include "proxy/observe/counters.h"
#include "proxy/observe/status.h"
#include "proxy/wire/conn.h"
#include "proxy/wire/message.h"
#include "tests/fuzz/fuzz.h"
#include "tests/sim/server.h"

#include <sys/param.h>

#define SESSIONS 2
#define ROUND_LIMIT 32

/* A move is one of these, a byte for the connection and side, a byte of argument, and a text. */
enum move {
    MOVE_BYTES,
    MOVE_MESSAGE,    /* the argument is its type */
    MOVE_LONG_QUERY, /* padded, so that it goes to the pool */
    MOVE_ANSWER,     /* the server answers all; the argument is its status, and the text its tag */
    MOVE_REFUSE,     /* the server fails what it next runs; the text is the error's body */
    MOVE_DIAL,
    MOVE_END,
    MOVE_CONGESTION,
    MOVE_TIME,
    MOVE_WORK,
    MOVE_CONVERSE, /* the text is a statement, which a sensible server runs; see converse() */
    MOVE_COUNT,
};

enum {
    OF_SECOND_SESSION = 1,
    OF_SERVER = 2,
};

static void send_long_query(struct peer *peer, struct slice text, size_t extra_kib)
{
    size_t size = text.length + SPLIT_GRAMMAR_LIMIT + extra_kib * KIB + 2;
    char *body = xalloc(size);

    memset(body, ' ', size - 1);
    memcpy(body, text.data, text.length);
    peer_send_message(peer, MSG_QUERY, (struct slice){body, size});
    free(body);
}

/* Our own SQL has semicolons too, so this errs on the side of too many. */
static void complete_statements(struct peer *server, struct slice sql, struct slice tag)
{
    for (const char *at = sql.data; at && at < sql.data + sql.length;
         at = memchr(at + 1, ';', (size_t)(sql.data + sql.length - at - 1)))
        peer_send_message(server, MSG_COMMAND_COMPLETE, tag);
}

/* Without a server that mostly makes sense, few inputs would get far into a plan. */
static void answer(struct peer *server, char status, struct slice text, bool refuse)
{
    struct slice body;

    for (char type; (type = peer_take_message(server, &body));) {
        bool runs = type == MSG_QUERY || type == MSG_EXECUTE;

        if (runs && refuse) {
            peer_send_message(server, MSG_ERROR, text);
        } else if (runs) {
            peer_send_message(server, MSG_DATA_ROW, BYTES("\0\0"));
            complete_statements(server, type == MSG_QUERY ? body : BYTES(";"), text);
        }
        if (type == MSG_PARSE)
            peer_send_message(server, MSG_PARSE_COMPLETE, BYTES(""));
        else if (type == MSG_BIND)
            peer_send_message(server, MSG_BIND_COMPLETE, BYTES(""));
        else if (type == MSG_CLOSE)
            peer_send_message(server, MSG_CLOSE_COMPLETE, BYTES(""));
        else if (type == MSG_DESCRIBE)
            peer_send_message(server, MSG_NO_DATA, BYTES(""));
        else if (type == MSG_QUERY || type == MSG_SYNC)
            peer_send_message(server, MSG_READY, (struct slice){&status, 1});
    }
}

/*
 * A fault may lie many statements deep, where random tags and statuses seldom lead. The argument's
 * bits choose the protocol, whether the text is dbt's, and which statements the server fails.
 */
static void converse(struct session *session, struct server *server, struct slice text, char bits)
{
    static const char *const failing[] = {NULL, "vacuum", "$ddlgate$", ""};
    static const char *const sqlstates[] = {"42601", "55P03", "40P01", "DG002"};
    char *sql =
        xformat("%s%.*s", bits & 2 ? "/* {\"app\": \"dbt\"} */ " : "", (int)text.length, text.data);

    server->trouble = (struct trouble){
        .on = failing[bits >> 2 & 3], .sqlstate = sqlstates[bits >> 4 & 3], .times = 1};
    (bits & 1 ? client_send_extended : client_send_query)(&session->client, sql);
    for (int round = 0; round < ROUND_LIMIT; round++) {
        world_settle(session);
        if (!server_serve(server, &session->server))
            break;
    }
    free(sql);
}

static void play_event(struct session sessions[], struct server servers[], struct reader *input)
{
    enum move move = (unsigned char)read_byte(input) % MOVE_COUNT;
    char whose = read_byte(input);
    char argument = read_byte(input);
    size_t length = (unsigned char)read_byte(input);
    struct slice text = {input->rest.data, MIN(length, input->rest.length)};
    struct session *session = &sessions[whose & OF_SECOND_SESSION];
    struct peer *peer = whose & OF_SERVER ? &session->server : &session->client;

    input->rest = slice_from(input->rest, text.length);
    switch (move) {
    case MOVE_BYTES:
        peer_send(peer, text);
        break;
    case MOVE_MESSAGE:
        peer_send_message(peer, argument, text);
        break;
    case MOVE_LONG_QUERY:
        send_long_query(&session->client, text, (size_t)argument & 0x7f);
        break;
    case MOVE_ANSWER:
    case MOVE_REFUSE:
        answer(&session->server, argument, text, move == MOVE_REFUSE);
        break;
    case MOVE_DIAL:
        world_answer_dial(session, argument & 1, argument & 2);
        break;
    case MOVE_END:
        peer_end(peer, argument & 1);
        break;
    case MOVE_CONGESTION:
        peer_toggle_congestion(peer);
        break;
    case MOVE_TIME:
        world_pass_time((unsigned char)argument * UINT64_C(200));
        break;
    case MOVE_CONVERSE:
        converse(session, &servers[whose & OF_SECOND_SESSION], text, argument);
        break;
    default:
        world_finish_work();
    }
}

static void log_in(struct session *session)
{
    world_log_in(session);
    peer_send_message(&session->server, MSG_READY, BYTES("I"));
    world_settle(session);
}

static void choose_settings(char bits)
{
    events_subscribe(log_on_event);
    events_subscribe(counters_on_event);
    events_subscribe(status_on_event);
    settings = (struct settings){
        .command = COMMAND_SERVE,
        .sslmode = SSLMODE_PREFER,
        .log_sql = bits & 1 ? LOG_SQL_ALL : LOG_SQL_RULES,
        .log_format = bits & 2 ? LOG_FORMAT_JSON : LOG_FORMAT_TEXT,
        .rules = {.vacuum_in_background = bits & 4, .vacuum_incremental = bits & 8},
        .vacuum_slots = bits & 16 ? 2 : 1,
        .vacuum_wait_limit_ms = bits & 32 ? 10000 : 0,
    };
}

/* Had it anything left to do, then without this needless event it would have hung. */
static void require_nothing_left_to_do(const struct session *session)
{
    const struct session before = *session;

    peer_notify(&session->client);
    peer_notify(&session->server);
    require(session->client.stream == before.client.stream);
    require(session->server.stream == before.server.stream);
    require(session->client.received.length == before.client.received.length);
    require(session->server.received.length == before.server.received.length);
}

static void settle(struct session sessions[])
{
    while (world_settle(&sessions[0]) || world_settle(&sessions[1]))
        continue;
    for (size_t i = 0; i < SESSIONS; i++)
        require_nothing_left_to_do(&sessions[i]);
}

/* With no help from conns_abort(): connections whose peers have gone must end by themselves. */
static void hang_up(struct session sessions[])
{
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < SESSIONS; i++) {
            world_answer_dial(&sessions[i], false, false);
            peer_end(&sessions[i].client, true);
            peer_end(&sessions[i].server, true);
        }
        world_finish_work();
        settle(sessions);
    }
}

void play(struct slice input, bool logged_in)
{
    static bool has_limit;
    struct session sessions[SESSIONS] = {};
    struct server servers[SESSIONS] = {};
    struct reader reader = {.rest = input};

    has_limit = has_limit || greeting_set_limit();
    choose_settings(read_byte(&reader));
    for (size_t i = 0; i < SESSIONS; i++) {
        world_accept(&sessions[i]);
        if (logged_in)
            log_in(&sessions[i]);
    }
    while (reader.rest.length) {
        play_event(sessions, servers, &reader);
        settle(sessions);
    }
    hang_up(sessions);
    for (size_t i = 0; i < SESSIONS; i++)
        server_free(&servers[i]);
    buffer_free(&world_log);

    locks_update_gauges();
    require(conns_count() == 0);
    require(metrics[METRIC_VACUUM_RUNNING] == 0 && metrics[METRIC_VACUUM_WAITING] == 0);
    require(metrics[METRIC_VACUUM_OWED] == 0);
    require(budget_used() == 0);
}
