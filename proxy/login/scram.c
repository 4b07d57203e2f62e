#include "proxy/login/scram.h"

#include "proxy/login/saslprep.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>

#define KEY_SIZE SHA256_DIGEST_LENGTH
#define NONCE_SIZE 18
#define CHALLENGE_LIMIT KIB
/* About half a second of one core. PostgreSQL's default is 4,096. */
#define ITERATION_LIMIT 1000000

struct scram {
    char *password;
    struct buffer channel; /* the GS2 header, then the binding */
    struct buffer first;
    size_t header_length;
    struct buffer challenge;
    size_t nonce_length; /* of the challenge's "r=.." */
    unsigned char salt[CHALLENGE_LIMIT];
    int salt_length;
    int iterations;
    struct buffer final;
    struct buffer expected_verdict;
};

static void add_base64(struct buffer *out, const void *data, size_t length)
{
    unsigned char *text = xalloc(length / 3 * 4 + 5);

    buffer_add(out, text, (size_t)EVP_EncodeBlock(text, data, (int)length));
    free(text);
}

static void wipe(char **secret)
{
    if (*secret)
        OPENSSL_cleanse(*secret, strlen(*secret));
    free(*secret);
    *secret = NULL;
}

struct scram *scram_new(const char *password, struct slice binding)
{
    struct scram *scram = xalloc(sizeof(*scram));
    const char *header = binding.length ? "p=tls-server-end-point,," : "n,,";
    unsigned char nonce[NONCE_SIZE];

    if (RAND_bytes(nonce, sizeof(nonce)) != 1)
        abort();
    scram->password = xstrdup(password);
    scram->header_length = strlen(header);
    buffer_add_text(&scram->channel, header);
    buffer_add(&scram->channel, binding.data, binding.length);
    /* PostgreSQL takes the user's name from the start-up packet. */
    buffer_printf(&scram->first, "%sn=,r=", header);
    add_base64(&scram->first, nonce, sizeof(nonce));
    return scram;
}

void scram_free(struct scram *scram)
{
    if (!scram)
        return;
    wipe(&scram->password);
    wipe(&scram->final.data);
    buffer_free(&scram->channel);
    buffer_free(&scram->first);
    buffer_free(&scram->challenge);
    buffer_free(&scram->expected_verdict);
    free(scram);
}

struct slice scram_first_message(const struct scram *scram)
{
    return buffer_slice(&scram->first);
}

static bool read_salt(struct scram *scram, struct slice text)
{
    scram->salt_length =
        EVP_DecodeBlock(scram->salt, (const unsigned char *)text.data, (int)text.length);
    /* OpenSSL counts the padding as data. */
    for (size_t i = text.length; i > 0 && text.data[i - 1] == '='; i--)
        scram->salt_length--;
    return scram->salt_length > 0;
}

/* r=NONCE,s=SALT,i=ITERATIONS */
const char *scram_read_challenge(struct scram *scram, struct slice challenge)
{
    if (challenge.length > CHALLENGE_LIMIT)
        return "its SCRAM challenge is too long";
    buffer_add(&scram->challenge, challenge.data, challenge.length);

    const char *text = scram->challenge.data;
    const char *our_nonce = scram->first.data + scram->header_length + strlen("n=,");
    const char *salt = strstr(text, ",s=");
    const char *count = salt ? strstr(salt + 3, ",i=") : NULL;
    if (!count || !read_salt(scram, (struct slice){salt + 3, (size_t)(count - salt - 3)}))
        return "its SCRAM challenge is malformed";
    if (strncmp(text, our_nonce, strlen(our_nonce)) != 0)
        return "its SCRAM challenge does not repeat our nonce";

    char *end;
    long iterations = strtol(count + 3, &end, 10);
    if ((*end && *end != ',') || iterations < 1 || iterations > ITERATION_LIMIT)
        return "its SCRAM iteration count is not between 1 and 1,000,000";
    scram->iterations = (int)iterations;
    scram->nonce_length = (size_t)(salt - text);
    return NULL;
}

static void prepare_password(struct scram *scram)
{
    char *prepared = saslprep(scram->password);

    if (prepared) {
        wipe(&scram->password);
        scram->password = prepared;
    }
}

static void sign(const unsigned char key[KEY_SIZE], struct slice text, unsigned char out[KEY_SIZE])
{
    must(HMAC(EVP_sha256(), key, KEY_SIZE, (const unsigned char *)text.data, text.length, out,
              NULL));
}

struct slice scram_final_message(struct scram *scram)
{
    struct {
        unsigned char salted[KEY_SIZE], client[KEY_SIZE], stored[KEY_SIZE], server[KEY_SIZE];
        unsigned char signature[KEY_SIZE];
    } keys;
    struct buffer transcript = {};

    prepare_password(scram);
    PKCS5_PBKDF2_HMAC(scram->password, (int)strlen(scram->password), scram->salt,
                      scram->salt_length, scram->iterations, EVP_sha256(), KEY_SIZE, keys.salted);
    wipe(&scram->password);

    buffer_add_text(&scram->final, "c=");
    add_base64(&scram->final, scram->channel.data, scram->channel.length);
    buffer_printf(&scram->final, ",%.*s", (int)scram->nonce_length, scram->challenge.data);
    buffer_printf(&transcript, "%s,%s,%s", scram->first.data + scram->header_length,
                  scram->challenge.data, scram->final.data);

    sign(keys.salted, slice_of("Client Key"), keys.client);
    SHA256(keys.client, KEY_SIZE, keys.stored);
    sign(keys.stored, buffer_slice(&transcript), keys.signature);
    for (size_t i = 0; i < KEY_SIZE; i++)
        keys.signature[i] ^= keys.client[i];
    buffer_add_text(&scram->final, ",p=");
    add_base64(&scram->final, keys.signature, KEY_SIZE);

    sign(keys.salted, slice_of("Server Key"), keys.server);
    sign(keys.server, buffer_slice(&transcript), keys.signature);
    buffer_add_text(&scram->expected_verdict, "v=");
    add_base64(&scram->expected_verdict, keys.signature, KEY_SIZE);

    OPENSSL_cleanse(&keys, sizeof(keys));
    buffer_free(&transcript);
    return buffer_slice(&scram->final);
}

bool scram_verify(const struct scram *scram, struct slice verdict)
{
    const struct buffer *expected = &scram->expected_verdict;

    return expected->length && verdict.length == expected->length &&
           CRYPTO_memcmp(verdict.data, expected->data, verdict.length) == 0;
}
