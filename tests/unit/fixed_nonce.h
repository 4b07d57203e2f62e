/* Including this replaces OpenSSL's random bytes, so that a SCRAM exchange can be foretold. */
#pragma once

#include <openssl/rand.h>
#include <string.h>

#define NONCE "bm5ubm5ubm5ubm5ubm5ubm5u"

int RAND_bytes(unsigned char *buf, int num)
{
    memset(buf, 'n', (size_t)num);
    return 1;
}
