#pragma once

#include <openssl/x509.h>
#include <stdlib.h>

/* The file of root certificates that OpenSSL trusts by default. SSL_CERT_FILE can name another. */
static inline const char *system_roots_path(void)
{
    const char *named = getenv(X509_get_default_cert_file_env());

    return named && *named ? named : X509_get_default_cert_file();
}
