/* The certificate that ddlgate makes for itself when it is given none. */
#pragma once

#include <openssl/x509.h>
#include <stdbool.h>

struct selfsigned {
    X509 *certificate;
    EVP_PKEY *key;
    char *path; /* of the certificate; NULL if it is only in memory */
};

/* Loads the kept pair, or makes one if that is missing, damaged or near its end. */
struct selfsigned selfsigned_obtain(bool keep);
void selfsigned_free(struct selfsigned *pair);

bool selfsigned_needs_renewal(const X509 *certificate);
