#include "proxy/login/scram_login.h"

#include "proxy/login/scram.h"
#include "proxy/net/tls.h"
#include "proxy/wire/message.h"

#include <stdlib.h>

struct scram_login {
    struct conn *conn; /* NULL if the connection ended while the key was being derived */
    enum {
        AWAITING_PASSWORD,
        AWAITING_CHALLENGE,
        AWAITING_PROOF,
        AWAITING_SIGNATURE,
        AWAITING_OK,
    } state;
    struct scram *scram;
    struct slice proof;
    uv_work_t work;
};

struct scram_login *scram_login_start(struct conn *conn)
{
    struct scram_login *scram_login = xalloc(sizeof(*scram_login));
    struct buffer out = {};
    size_t mark = message_begin(&out, MSG_AUTHENTICATION);

    write_u32(&out, AUTH_CLEARTEXT);
    message_end(&out, mark);
    pump_emit(&conn->replies, &out);
    scram_login->conn = conn;
    scram_login->work.data = scram_login;
    return scram_login;
}

void scram_login_end(struct scram_login *scram_login)
{
    if (scram_login && scram_login->state == AWAITING_PROOF) {
        scram_login->conn = NULL;
        uv_cancel((uv_req_t *)&scram_login->work);
    } else if (scram_login) {
        scram_free(scram_login->scram);
        free(scram_login);
    }
}

static void begin_scram(struct scram_login *scram_login, const char *password)
{
    struct conn *conn = scram_login->conn;
    unsigned char hash[EVP_MAX_MD_SIZE];
    struct slice binding = {(char *)hash, tls_channel_binding(conn->server->tls, hash)};
    struct buffer out = {};

    scram_login->scram = scram_new(password, binding);
    scram_login->state = AWAITING_CHALLENGE;

    struct slice first = scram_first_message(scram_login->scram);
    size_t mark = message_begin(&out, MSG_PASSWORD);
    write_string(&out, binding.length ? SCRAM_PLUS_MECHANISM : SCRAM_MECHANISM);
    write_u32(&out, (uint32_t)first.length);
    buffer_add(&out, first.data, first.length);
    message_end(&out, mark);
    pump_emit(&conn->requests, &out);
}

enum verdict scram_login_on_request(struct scram_login *scram_login, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};

    if (scram_login->state != AWAITING_PASSWORD)
        return HOLD;
    const char *password = read_string(&reader);
    if (frame->type != MSG_PASSWORD || reader.overrun || reader.rest.length)
        conn_fail(scram_login->conn, "08P01", "the client did not answer with a password");
    else
        begin_scram(scram_login, password);
    OPENSSL_cleanse((char *)frame->body.data, frame->body.length);
    return DROP;
}

static void prove_in_pool(uv_work_t *work)
{
    struct scram_login *scram_login = work->data;

    scram_login->proof = scram_final_message(scram_login->scram);
}

static void on_proved(uv_work_t *work, int status)
{
    struct scram_login *scram_login = work->data;
    struct buffer out = {};

    (void)status;
    scram_login->state = AWAITING_SIGNATURE;
    if (!scram_login->conn) {
        scram_login_end(scram_login);
        return;
    }
    write_message(&out, MSG_PASSWORD, scram_login->proof);
    pump_emit(&scram_login->conn->requests, &out);
    conn_advance(scram_login->conn);
}

enum verdict scram_login_on_challenge(struct scram_login *scram_login, uint32_t code,
                                      struct slice data)
{
    const char *problem = "it broke off the SCRAM exchange";

    if (scram_login->state == AWAITING_OK && code == AUTH_OK)
        return FORWARD;
    if (scram_login->state == AWAITING_CHALLENGE && code == AUTH_SASL_CONTINUE) {
        problem = scram_read_challenge(scram_login->scram, data);
        if (!problem) {
            scram_login->state = AWAITING_PROOF;
            uv_queue_work(uv_default_loop(), &scram_login->work, prove_in_pool, on_proved);
        }
    } else if (scram_login->state == AWAITING_SIGNATURE && code == AUTH_SASL_FINAL) {
        problem = scram_verify(scram_login->scram, data) ? NULL : "its SCRAM signature is wrong";
        scram_login->state = AWAITING_OK;
    }
    if (problem)
        conn_fail(scram_login->conn, "08P01", "cannot log in to the warehouse: %s", problem);
    return DROP;
}
