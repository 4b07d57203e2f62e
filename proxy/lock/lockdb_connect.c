#include "proxy/lock/lockdb_connect.h"

#include "base/buffer.h"
#include "proxy/lock/lockdb_url.h"

#include <ctype.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#define SETUP_TIMEOUT_MS 4000
#define SETUP_TIMED_OUT "it did not answer after login"
#define LIBPQ_TIMED_OUT "timeout expired"
#define NO_SUCH_FILE "/dev/null/none"

/*
 * While libpq connects, it prints the server's notices and its own warnings on stderr, which is our
 * log, and it takes a notice receiver only afterwards. So stderr is replaced by a stream that a
 * thread can divert for the length of a call.
 */
static _Thread_local struct buffer *diverted_stderr;

static ssize_t write_stderr(void *unused, const char *data, size_t length)
{
    (void)unused;
    if (!diverted_stderr)
        return write(STDERR_FILENO, data, length);
    if (diverted_stderr->length < KIB)
        buffer_add(diverted_stderr, data, length);
    return (ssize_t)length;
}

static void make_stderr_divertible(void)
{
    stderr = must(fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_stderr}));
    setvbuf(stderr, NULL, _IONBF, 0);
}

static char *on_one_line(const char *text)
{
    struct buffer line = {};

    for (const char *at = text; *at; at++) {
        if (!isspace((unsigned char)*at))
            buffer_add(&line, at, 1);
        else if (at[1] && !isspace((unsigned char)at[1]))
            buffer_add_text(&line, " ");
    }
    return buffer_take(&line);
}

char *lockdb_error(const PGconn *connection)
{
    return on_one_line(PQerrorMessage(connection));
}

static void ignore_notice(void *unused, const PGresult *notice)
{
    (void)unused, (void)notice;
}

/* PQexec() would wait for ever on a server that freezes just after login. */
static char *set_up_session(PGconn *connection, const char *sql)
{
    struct pollfd socket = {.fd = PQsocket(connection), .events = POLLIN};

    PQsetNoticeReceiver(connection, ignore_notice, NULL);
    PQsetErrorVerbosity(connection, PQERRORS_TERSE);
    char *problem = PQsendQuery(connection, sql) ? NULL : lockdb_error(connection);

    while (!problem) {
        if (!PQisBusy(connection)) {
            PGresult *result = PQgetResult(connection);

            if (!result)
                break;
            if (PQresultStatus(result) == PGRES_FATAL_ERROR)
                problem = lockdb_error(connection);
            PQclear(result);
        } else if (poll(&socket, 1, SETUP_TIMEOUT_MS) == 0) {
            problem = xstrdup(SETUP_TIMED_OUT);
        } else if (!PQconsumeInput(connection)) {
            problem = lockdb_error(connection);
        }
    }
    return problem;
}

char *lockdb_connect(const char *setup_sql, PGconn **connection)
{
    struct lockdb_parameters parameters = lockdb_url_parameters(NULL);
    struct buffer printed = {};

    diverted_stderr = &printed;
    PGconn *fresh = must(PQconnectdbParams(parameters.keywords, parameters.values, true));
    diverted_stderr = NULL;

    /* A warning, such as that of a password file's permissions, may explain the failure. */
    buffer_add_text(&printed, PQerrorMessage(fresh));
    char *problem = PQstatus(fresh) == CONNECTION_OK ? set_up_session(fresh, setup_sql)
                                                     : on_one_line(buffer_slice(&printed).data);
    buffer_free(&printed);
    if (problem)
        PQfinish(fresh);
    *connection = problem ? NULL : fresh;
    return problem;
}

static PGPing ping(const struct lockdb_parameter *overrides)
{
    struct lockdb_parameters parameters = lockdb_url_parameters(overrides);
    struct buffer printed = {};

    diverted_stderr = &printed;
    PGPing answer = PQpingParams(parameters.keywords, parameters.values, true);
    diverted_stderr = NULL;
    buffer_free(&printed);
    return answer;
}

/*
 * Whether no server answers, or one that is starting or stopping. libpq also reports "no response"
 * if it has itself refused the server's TLS, so a second ping asks for no TLS checks. That ping's
 * peer is not verified, and gets neither the URL's names nor its password.
 */
static bool is_unreachable(void)
{
    static const struct lockdb_parameter UNCHECKED[] = {
        {"sslmode", "prefer"},     {"sslrootcert", NO_SUCH_FILE}, {"sslcert", NO_SUCH_FILE},
        {"gssencmode", "disable"}, {"channel_binding", "prefer"}, {"user", "ddlgate_ping"},
        {"password", "none"},      {"dbname", "ddlgate_ping"},    {0},
    };
    PGPing answer = ping(NULL);

    return answer == PQPING_REJECT ||
           (answer == PQPING_NO_RESPONSE && ping(UNCHECKED) != PQPING_OK);
}

/* libpq gives no SQLSTATE for a failed login, so the words have to do. */
static bool is_temporary(const char *problem)
{
    static const char *const SIGNS[] = {LIBPQ_TIMED_OUT, SETUP_TIMED_OUT, "too many",
                                        "connection slots"};

    for (size_t i = 0; i < COUNT_OF(SIGNS); i++) {
        if (strstr(problem, SIGNS[i]))
            return true;
    }
    return false;
}

char *lockdb_connect_first(const char *setup_sql, PGconn **connection, bool *hopeless)
{
    char *problem = lockdb_url_load();

    *hopeless = problem;
    if (problem)
        return problem;
    make_stderr_divertible();
    problem = lockdb_connect(setup_sql, connection);
    if (!problem || is_temporary(problem) || is_unreachable())
        return problem;

    /* A server is there. Unless it has only just come up, it and the URL do not agree. */
    free(problem);
    problem = lockdb_connect(setup_sql, connection);
    *hopeless = problem && !is_temporary(problem);
    return problem;
}
