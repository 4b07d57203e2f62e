#include "proxy/lock/lockdb_connect.h"

#include "proxy/config/settings.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>

#define SETUP_TIMEOUT_MS 4000

/*
 * The server frees the locks of a replica that it has not heard from for 15 s, and stops waiting
 * for locks on behalf of one that has closed. A server that lacks a setting passes it over.
 */
static const char SESSION_SETUP[] =
    "SELECT pg_catalog.set_config(name, value, false) FROM pg_catalog.pg_settings JOIN (VALUES "
    "('tcp_keepalives_idle', '5'), ('tcp_keepalives_interval', '2'), ('tcp_keepalives_count', "
    "'5'), "
    "('tcp_user_timeout', '15000'), ('client_connection_check_interval', '500'), "
    "('statement_timeout', '0'), ('lock_timeout', '0'), ('transaction_timeout', '0'), "
    "('idle_session_timeout', '0'), ('search_path', 'pg_catalog')) AS wanted (name, value) "
    "USING (name); DO 'BEGIN END'";

/* The URL comes last, so that what it says wins. We notice a silent server within 10 s. */
static const char *const KEYWORDS[] = {
    "application_name", "connect_timeout",  "keepalives_idle", "keepalives_interval",
    "keepalives_count", "tcp_user_timeout", "dbname",          NULL,
};
#define VALUES                                                                                     \
    ((const char *const[]){"ddlgate", "4", "4", "2", "3", "10000", settings.lock_url, NULL})

static bool are_ports(const char *list)
{
    while (*(list += strspn(list, ", "))) {
        char *end;
        long port = strtol(list, &end, 10);

        if (port < 1 || port > UINT16_MAX)
            return false;
        list = end;
    }
    return true;
}

/* An unescaped @ or / in a password moves part of it into fields that errors do quote. */
static bool holds_stray_text(const PQconninfoOption *option)
{
    if (!option->val)
        return false;
    if (strcmp(option->keyword, "port") == 0)
        return !are_ports(option->val);
    return (strcmp(option->keyword, "host") == 0 || strcmp(option->keyword, "dbname") == 0) &&
           *option->val && strchr(option->val + 1, '@');
}

char *lockdb_check_url(void)
{
    PQconninfoOption *options = PQconninfoParse(settings.lock_url, NULL);
    bool valid = options;

    for (const PQconninfoOption *option = options; valid && option->keyword; option++)
        valid = !holds_stray_text(option);
    PQconninfoFree(options);
    return valid ? NULL
                 : xstrdup(
                       "not a libpq connection string, such as postgresql://user:password@host/db "
                       "(percent-encode any @ or / in the password; the value is not shown)");
}

char *lockdb_error(const PGconn *connection)
{
    struct buffer line = {0};

    for (const char *at = PQerrorMessage(connection); *at; at++) {
        if (!isspace((unsigned char)*at))
            buffer_add(&line, at, 1);
        else if (at[1] && !isspace((unsigned char)at[1]))
            buffer_add_text(&line, " ");
    }
    return buffer_take(&line);
}

static void ignore_notice(void *unused, const PGresult *notice)
{
    (void)unused, (void)notice;
}

/* PQexec() would wait for ever on a server that freezes just after login. */
static char *set_up_session(PGconn *connection)
{
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};
    char *problem = PQsendQuery(connection, SESSION_SETUP) ? NULL : lockdb_error(connection);

    while (!problem) {
        if (!PQisBusy(connection)) {
            PGresult *result = PQgetResult(connection);

            if (!result)
                break;
            if (PQresultStatus(result) == PGRES_FATAL_ERROR)
                problem = lockdb_error(connection);
            PQclear(result);
        } else if (poll(&socket, 1, SETUP_TIMEOUT_MS) == 0) {
            problem = xstrdup("it did not answer after login");
        } else if (!PQconsumeInput(connection)) {
            problem = lockdb_error(connection);
        }
    }
    return problem;
}

char *lockdb_connect(PGconn **connection)
{
    PGconn *fresh = must(PQconnectdbParams(KEYWORDS, VALUES, true));

    PQsetNoticeReceiver(fresh, ignore_notice, NULL);
    char *problem = PQstatus(fresh) == CONNECTION_OK ? set_up_session(fresh) : lockdb_error(fresh);
    if (problem)
        PQfinish(fresh);
    *connection = problem ? NULL : fresh;
    return problem;
}

bool lockdb_is_unreachable(void)
{
    PGPing answer = PQpingParams(KEYWORDS, VALUES, true);

    return answer == PQPING_NO_RESPONSE || answer == PQPING_REJECT;
}
