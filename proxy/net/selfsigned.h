/* The certificate that ddlgate makes for itself when it is given none. */
#pragma once

#include <openssl/x509.h>

struct selfsigned {
    X509 *certificate;
    EVP_PKEY *key;
    char *path; /* of the certificate; NULL if it is only in memory */
};

/* Loads the saved certificate and key. Makes new ones if they are missing, damaged or expiring. */
struct selfsigned selfsigned_obtain(bool keep);
void selfsigned_free(struct selfsigned *pair);

bool selfsigned_needs_renewal(const X509 *certificate);
