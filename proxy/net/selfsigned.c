#include "proxy/net/selfsigned.h"

#include "base/buffer.h"
#include "proxy/config/state_dir.h"

#include <fcntl.h>
#include <inttypes.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DAY_S (24L * 3600)
/* The longest validity that every platform accepts, even if the user trusts the certificate. */
#define LIFETIME_DAYS 825
#define RENEWAL_DAYS 30
#define CERTIFICATE_FILE "server.crt"
#define KEY_FILE "server.key"

static void add_extension(X509 *certificate, int nid, const char *value)
{
    X509V3_CTX context;

    X509V3_set_ctx(&context, certificate, certificate, NULL, NULL, 0);
    X509_EXTENSION *extension = must(X509V3_EXT_conf_nid(NULL, &context, nid, value));
    X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
}

static void add_names(X509 *certificate)
{
    char host[256] = "";

    gethostname(host, sizeof(host) - 1);
    bool usable = *host && !strpbrk(host, ",: ");
    char *names =
        xformat("DNS:localhost,IP:127.0.0.1,IP:::1%s%s", usable ? ",DNS:" : "", usable ? host : "");
    add_extension(certificate, NID_subject_alt_name, names);
    free(names);
}

static struct selfsigned make(void)
{
    struct selfsigned pair = {must(X509_new()), must(EVP_EC_gen("P-256")), NULL};
    X509 *certificate = pair.certificate;
    X509_NAME *subject = X509_get_subject_name(certificate);
    uint64_t serial = 0;
    char name[64];

    /* Trust stores look a certificate up by its subject, so each subject must be unique. */
    RAND_bytes((unsigned char *)&serial, sizeof(serial));
    snprintf(name, sizeof(name), "ddlgate %016" PRIx64, serial);
    X509_NAME_add_entry_by_txt(subject, "CN", MBSTRING_ASC, (unsigned char *)name, -1, -1, 0);

    X509_set_version(certificate, X509_VERSION_3);
    ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1);
    X509_set_issuer_name(certificate, subject);
    X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S);
    X509_gmtime_adj(X509_getm_notAfter(certificate), (LIFETIME_DAYS - 1) * DAY_S);
    X509_set_pubkey(certificate, pair.key);
    add_extension(certificate, NID_basic_constraints, "critical,CA:FALSE");
    add_extension(certificate, NID_ext_key_usage, "serverAuth");
    add_extension(certificate, NID_subject_key_identifier, "hash");
    add_names(certificate);
    X509_sign(certificate, pair.key, EVP_sha256());
    return pair;
}

static BIO *open_file(int directory, const char *name, int flags, mode_t mode)
{
    int fd = openat(directory, name, flags | O_CLOEXEC, mode);

    return fd < 0 ? NULL : BIO_new_fd(fd, BIO_CLOSE);
}

static bool load(int directory, struct selfsigned *pair)
{
    BIO *certificate = open_file(directory, CERTIFICATE_FILE, O_RDONLY, 0);
    BIO *key = open_file(directory, KEY_FILE, O_RDONLY, 0);

    pair->certificate = certificate ? PEM_read_bio_X509(certificate, NULL, NULL, NULL) : NULL;
    pair->key = key ? PEM_read_bio_PrivateKey(key, NULL, NULL, "") : NULL;
    BIO_free(certificate);
    BIO_free(key);
    return pair->certificate && pair->key && X509_check_private_key(pair->certificate, pair->key) &&
           !selfsigned_needs_renewal(pair->certificate);
}

static BIO *replace_file(int directory, const char *name, mode_t mode)
{
    unlinkat(directory, name, 0);
    return open_file(directory, name, O_WRONLY | O_CREAT | O_EXCL, mode);
}

static bool save(int directory, const struct selfsigned *pair)
{
    BIO *key = replace_file(directory, KEY_FILE, 0600);
    BIO *certificate = key ? replace_file(directory, CERTIFICATE_FILE, 0644) : NULL;
    bool saved = certificate &&
                 PEM_write_bio_PrivateKey(key, pair->key, NULL, NULL, 0, NULL, NULL) &&
                 PEM_write_bio_X509(certificate, pair->certificate);

    BIO_free(certificate);
    BIO_free(key);
    return saved;
}

struct selfsigned selfsigned_obtain(bool keep)
{
    char *path = keep ? state_dir_make() : NULL;
    int directory = path ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    struct selfsigned pair = {};

    if (directory < 0) {
        free(path);
        return make();
    }
    flock(directory, LOCK_EX); /* replicas may start together */
    bool kept = load(directory, &pair);
    if (!kept) {
        selfsigned_free(&pair);
        pair = make();
        kept = save(directory, &pair);
    }
    pair.path = kept ? xformat("%s/" CERTIFICATE_FILE, path) : NULL;
    ERR_clear_error();
    close(directory);
    free(path);
    return pair;
}

void selfsigned_free(struct selfsigned *pair)
{
    X509_free(pair->certificate);
    EVP_PKEY_free(pair->key);
    free(pair->path);
}

bool selfsigned_needs_renewal(const X509 *certificate)
{
    time_t soon = time(NULL) + RENEWAL_DAYS * DAY_S;

    return X509_cmp_time(X509_get0_notAfter(certificate), &soon) <= 0;
}
