#include "proxy/net/tls.h"

#include "proxy/config/settings.h"
#include "proxy/net/selfsigned.h"
#include "proxy/observe/log.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

static const unsigned char ALPN[] = "\x0apostgresql";
#define ALPN_LENGTH (sizeof(ALPN) - 1)

static SSL_CTX *client_context;
static SSL_CTX *upstream_context;

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = must(SSL_CTX_new(method));

    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* With an empty passphrase, an encrypted key is an error, not a prompt on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    return context;
}

static char *file_problem(const char *option, const char *path)
{
    unsigned long code = ERR_peek_error();
    const char *reason =
        ERR_SYSTEM_ERROR(code) ? strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
    char *problem = xformat("%s \"%s\": %s%s", option, path,
                            ERR_SYSTEM_ERROR(code) ? "" : "not usable as PEM here: ",
                            reason ? reason : "unknown cause");

    ERR_clear_error();
    return problem;
}

static int select_alpn(SSL *tls, const unsigned char **chosen, unsigned char *chosen_length,
                       const unsigned char *offered, unsigned offered_length, void *unused)
{
    (void)tls, (void)unused;
    return SSL_select_next_proto((unsigned char **)chosen, chosen_length, ALPN, ALPN_LENGTH,
                                 offered, offered_length) == OPENSSL_NPN_NEGOTIATED
               ? SSL_TLSEXT_ERR_OK
               : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static void use_selfsigned(SSL_CTX *context)
{
    /* exec hands its certificate to the command itself, and leaves nothing behind. */
    bool keep = settings.command == COMMAND_SERVE;
    struct selfsigned pair = selfsigned_obtain(keep);

    if (!pair.path && client_context && !tls_needs_renewal())
        SSL_CTX_use_cert_and_key(context, tls_certificate(),
                                 SSL_CTX_get0_privatekey(client_context), NULL, 1);
    else
        SSL_CTX_use_cert_and_key(context, pair.certificate, pair.key, NULL, 1);
    if (keep) {
        event_emit(pair.path ? EVENT_CERTIFICATE : EVENT_CERTIFICATE_UNUSABLE,
                   json_pack("{s:o*,s:s}", "path", log_text(pair.path), "hint",
                             pair.path
                                 ? "self-signed; to trust it, give this path as sslrootcert, or "
                                   "add the file to the bundle that SSL_CERT_FILE names"
                                 : "self-signed and only in memory, so no client can trust it; "
                                   "make XDG_STATE_HOME writable, or use --tls-cert"));
    }
    selfsigned_free(&pair);
}

static char *configure_for_clients(SSL_CTX *context)
{
    SSL_CTX_set_alpn_select_cb(context, select_alpn, NULL);
    /* Wipes OpenSSL's copy of a password. The relay turns the option off after login. */
    SSL_CTX_set_options(context, SSL_OP_CLEANSE_PLAINTEXT);
    if (!settings.tls_cert) {
        use_selfsigned(context);
        return NULL;
    }
    if (SSL_CTX_use_certificate_chain_file(context, settings.tls_cert) != 1)
        return file_problem("--tls-cert", settings.tls_cert);
    if (SSL_CTX_use_PrivateKey_file(context, settings.tls_key, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return file_problem("--tls-key", settings.tls_key);
    if (X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0) {
        event_emit(EVENT_CERTIFICATE_UNUSABLE,
                   json_pack("{s:o,s:s}", "path", log_text(settings.tls_cert), "hint",
                             "it has expired; replace it and send SIGHUP"));
    }
    return NULL;
}

static char *configure_for_upstream(SSL_CTX *context)
{
    X509_VERIFY_PARAM *checks = SSL_CTX_get0_param(context);

    SSL_CTX_set_alpn_protos(context, ALPN, ALPN_LENGTH);
    if (settings.upstream_ca && !SSL_CTX_load_verify_file(context, settings.upstream_ca))
        return file_problem("--upstream-ca", settings.upstream_ca);
    if (settings.sslmode < SSLMODE_VERIFY_CA)
        return NULL;

    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    if (!settings.upstream_ca)
        SSL_CTX_set_default_verify_paths(context);
    X509_VERIFY_PARAM_set_hostflags(checks, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    if (settings.sslmode == SSLMODE_VERIFY_FULL &&
        !X509_VERIFY_PARAM_set1_ip_asc(checks, settings.certified.host))
        X509_VERIFY_PARAM_set1_host(checks, settings.certified.host, 0);
    return NULL;
}

char *tls_load(void)
{
    SSL_CTX *for_clients = new_context(TLS_server_method());
    SSL_CTX *for_upstream = new_context(TLS_client_method());

    ERR_clear_error();
    char *problem = configure_for_upstream(for_upstream);
    if (!problem)
        problem = configure_for_clients(for_clients);
    if (problem) {
        SSL_CTX_free(for_clients);
        SSL_CTX_free(for_upstream);
        return problem;
    }
    tls_unload();
    client_context = for_clients;
    upstream_context = for_upstream;
    return NULL;
}

bool tls_needs_renewal(void)
{
    return !settings.tls_cert && selfsigned_needs_renewal(tls_certificate());
}

void tls_unload(void)
{
    SSL_CTX_free(client_context);
    SSL_CTX_free(upstream_context);
    client_context = upstream_context = NULL;
}

SSL *tls_for_client(void)
{
    SSL *tls = must(SSL_new(client_context));

    SSL_set_accept_state(tls);
    return tls;
}

SSL *tls_for_upstream(void)
{
    SSL *tls = must(SSL_new(upstream_context));

    /* SNI cannot carry an address. */
    if (!endpoint_is_numeric(&settings.certified))
        SSL_set_tlsext_host_name(tls, settings.certified.host);
    SSL_set_connect_state(tls);
    return tls;
}

X509 *tls_certificate(void)
{
    return SSL_CTX_get0_certificate(client_context);
}

bool tls_has_alpn(const SSL *tls)
{
    const unsigned char *protocol;
    unsigned length;

    SSL_get0_alpn_selected(tls, &protocol, &length);
    return length > 0;
}

static const char *remedy_for(long result)
{
    switch (result) {
    case X509_V_ERR_HOSTNAME_MISMATCH:
    case X509_V_ERR_IP_ADDRESS_MISMATCH:
        return "give --upstream the name on the certificate, or use --upstream-sslmode verify-ca "
               "with --upstream-ca";
    case X509_V_ERR_CERT_HAS_EXPIRED:
    case X509_V_ERR_CERT_NOT_YET_VALID:
        return "renew it; --upstream-sslmode require with no --upstream-ca would skip the check";
    default:
        return "name the CA that signed it with --upstream-ca";
    }
}

char *tls_explain_failure(const SSL *tls, const char *error)
{
    long result = SSL_get_verify_result(tls);

    if (result == X509_V_OK || SSL_get_verify_mode(tls) == SSL_VERIFY_NONE)
        return xformat("the TLS handshake failed: %s", error ? error : "the connection was closed");
    return xformat("its certificate was not accepted: %s; %s",
                   X509_verify_cert_error_string(result), remedy_for(result));
}

size_t tls_channel_binding(const SSL *tls, unsigned char hash[EVP_MAX_MD_SIZE])
{
    X509 *certificate = SSL_get0_peer_certificate(tls);
    int digest = NID_undef;
    unsigned length = 0;

    if (certificate)
        X509_get_signature_info(certificate, &digest, NULL, NULL, NULL);
    /* RFC 5929, section 4.1 */
    if (digest == NID_md5 || digest == NID_sha1)
        digest = NID_sha256;
    if (digest != NID_undef)
        X509_digest(certificate, EVP_get_digestbynid(digest), hash, &length);
    return length;
}
