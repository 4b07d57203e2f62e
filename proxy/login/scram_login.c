#include "proxy/login/deputy.h"

#include "proxy/login/scram.h"
#include "proxy/net/tls.h"
#include "proxy/wire/message.h"

#include <stdlib.h>

struct deputy {
    struct conn *conn; /* NULL if it ended while the pool was at work */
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

struct deputy *deputy_start(struct conn *conn)
{
    struct deputy *deputy = xalloc(sizeof(*deputy));
    struct buffer out = {0};
    size_t mark = message_begin(&out, MSG_AUTHENTICATION);

    write_u32(&out, AUTH_CLEARTEXT);
    message_end(&out, mark);
    pump_emit(&conn->replies, &out);
    deputy->conn = conn;
    deputy->work.data = deputy;
    return deputy;
}

void deputy_end(struct deputy *deputy)
{
    if (deputy && deputy->state == AWAITING_PROOF) {
        deputy->conn = NULL;
        uv_cancel((uv_req_t *)&deputy->work);
    } else if (deputy) {
        scram_free(deputy->scram);
        free(deputy);
    }
}

static void begin_scram(struct deputy *deputy, const char *password)
{
    struct conn *conn = deputy->conn;
    unsigned char hash[EVP_MAX_MD_SIZE];
    struct slice binding = {(char *)hash, tls_channel_binding(conn->server->tls, hash)};
    struct buffer out = {0};

    deputy->scram = scram_new(password, binding);
    deputy->state = AWAITING_CHALLENGE;

    struct slice first = scram_first_message(deputy->scram);
    size_t mark = message_begin(&out, MSG_PASSWORD);
    write_string(&out, binding.length ? SCRAM_PLUS_MECHANISM : SCRAM_MECHANISM);
    write_u32(&out, (uint32_t)first.length);
    buffer_add(&out, first.data, first.length);
    message_end(&out, mark);
    pump_emit(&conn->requests, &out);
}

enum verdict deputy_on_request(struct deputy *deputy, const struct frame *frame)
{
    struct reader reader = {.rest = frame->body};

    if (deputy->state != AWAITING_PASSWORD)
        return HOLD;
    const char *password = read_string(&reader);
    if (frame->type != MSG_PASSWORD || reader.overrun || reader.rest.length)
        conn_fail(deputy->conn, "08P01", "the client did not answer with a password");
    else
        begin_scram(deputy, password);
    OPENSSL_cleanse((char *)frame->body.data, frame->body.length);
    return DROP;
}

static void prove_in_pool(uv_work_t *work)
{
    struct deputy *deputy = work->data;

    deputy->proof = scram_final_message(deputy->scram);
}

static void on_proved(uv_work_t *work, int status)
{
    struct deputy *deputy = work->data;
    struct buffer out = {0};

    (void)status;
    deputy->state = AWAITING_SIGNATURE;
    if (!deputy->conn) {
        deputy_end(deputy);
        return;
    }
    write_message(&out, MSG_PASSWORD, deputy->proof);
    pump_emit(&deputy->conn->requests, &out);
    conn_advance(deputy->conn);
}

enum verdict deputy_on_challenge(struct deputy *deputy, uint32_t code, struct slice data)
{
    const char *problem = "it broke off the SCRAM exchange";

    if (deputy->state == AWAITING_OK && code == AUTH_OK)
        return FORWARD;
    if (deputy->state == AWAITING_CHALLENGE && code == AUTH_SASL_CONTINUE) {
        problem = scram_read_challenge(deputy->scram, data);
        if (!problem) {
            deputy->state = AWAITING_PROOF;
            uv_queue_work(uv_default_loop(), &deputy->work, prove_in_pool, on_proved);
        }
    } else if (deputy->state == AWAITING_SIGNATURE && code == AUTH_SASL_FINAL) {
        problem = scram_verify(deputy->scram, data) ? NULL : "its SCRAM signature is wrong";
        deputy->state = AWAITING_OK;
    }
    if (problem)
        conn_fail(deputy->conn, "08P01", "cannot log in to the warehouse: %s", problem);
    return DROP;
}
