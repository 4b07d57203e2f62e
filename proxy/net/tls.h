/* TLS settings and certificates for both legs. */
#pragma once

#include "base/buffer.h"

#include <openssl/ssl.h>

/*
 * Reads the certificates, at start-up or on reload. Open connections keep their old ones. Returns
 * NULL, or a message for the caller to free; after a failure the old certificates stay in use.
 */
[[nodiscard]] char *tls_load(void);
bool tls_needs_renewal(void);
void tls_unload(void);

SSL *tls_for_client(void);
SSL *tls_for_upstream(void);

/* The certificate that clients are shown. */
X509 *tls_certificate(void);

bool tls_has_alpn(const SSL *tls);

/* Why a handshake with the warehouse failed, and what would mend it. The caller frees it. */
char *tls_explain_failure(const SSL *tls, const char *error);

/* The tls-server-end-point hash of the peer's certificate. Returns its length, or 0 if none. */
size_t tls_channel_binding(const SSL *tls, unsigned char hash[EVP_MAX_MD_SIZE]);
