/* A SCRAM exchange that is the same each time, and quick whatever its iteration count. */
#include "tests/unit/fixed_nonce.h"

#include <openssl/evp.h>

int PKCS5_PBKDF2_HMAC(const char *pass, int passlen, const unsigned char *salt, int saltlen,
                      int iter, const EVP_MD *digest, int keylen, unsigned char *out)
{
    (void)pass, (void)passlen, (void)iter, (void)digest;
    memset(out, salt[saltlen - 1], (size_t)keylen);
    return 1;
}
