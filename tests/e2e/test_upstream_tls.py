"""TLS between ddlgate and the warehouse."""

import signal
import ssl
from datetime import timedelta

import pytest

from support import messages
from support.certs import Authority
from support.fake_server import server_context
from support.netns import NAME, REMOTE
from support.wire import LoginError

IS_ENCRYPTED = "select ssl from pg_stat_ssl where pid = pg_backend_pid()"


def refusal(proxy, endpoint=None):
    """The reason that a login fails, which the client and the log must both be given."""
    with pytest.raises(LoginError) as caught:
        (endpoint or proxy).wire()
    reason = proxy.wait_for("connection_failed")["reason"]
    assert reason in caught.value.fields["M"]
    return reason


@pytest.mark.parametrize("mode", ["disable", "prefer", "require", "verify-ca", "verify-full"])
def test_every_mode_but_disable_encrypts(start_proxy, tls_db, ca, mode):
    roots = ["--upstream-ca", ca.cert] if "verify" in mode else []
    proxy = start_proxy(tls_db, "--upstream-sslmode", mode, *roots)
    assert proxy.value(IS_ENCRYPTED) == (mode != "disable")


def test_loopback_defaults_to_prefer(start_proxy, db, tls_db):
    assert start_proxy(tls_db).value(IS_ENCRYPTED)
    assert not start_proxy(db).value(IS_ENCRYPTED)


@pytest.mark.parametrize("mode", ["require", "verify-full"])
def test_strict_modes_refuse_a_warehouse_without_tls(start_proxy, db, mode):
    reason = refusal(start_proxy(db, "--upstream-sslmode", mode))
    assert "does not offer TLS" in reason
    assert "--upstream-sslmode" in reason


@pytest.mark.parametrize("mode", ["require", "verify-ca", "verify-full"])
def test_certificate_from_another_ca_is_refused(start_proxy, tls_db, tmp_path, mode):
    other = Authority(tmp_path)
    reason = refusal(start_proxy(tls_db, "--upstream-sslmode", mode, "--upstream-ca", other.cert))
    assert "issuer certificate" in reason
    assert "--upstream-ca" in reason


def test_only_verify_full_checks_the_name(start_proxy, start_fake_redshift, ca):
    fake_redshift = start_fake_redshift(tls=ca.issue("other.test"))
    options = ["--upstream-ca", ca.cert, "--upstream-sslmode"]
    assert start_proxy(fake_redshift, *options, "verify-ca").value("select 1") == 1
    reason = refusal(start_proxy(fake_redshift, *options, "verify-full"))
    assert "mismatch" in reason
    assert "verify-ca" in reason


def test_expired_certificate_is_refused(start_proxy, start_fake_redshift, ca):
    fake_redshift = start_fake_redshift(tls=ca.issue(expires_in=timedelta(days=-1)))
    reason = refusal(start_proxy(fake_redshift, "--upstream-ca", ca.cert))
    assert "expired" in reason
    assert "--upstream-sslmode" in reason


def test_remote_warehouse_defaults_to_verify_full_on_the_systems_roots(
    netns, start_proxy, start_fake_redshift, ca
):
    fake_redshift = start_fake_redshift(tls=ca.issue(NAME))
    upstream = netns.bring(fake_redshift, REMOTE)

    def start(host, **env):
        options = ["--upstream", f"{host}:{upstream.port}"]
        proxy = start_proxy(upstream, *options, env=env, wrapper=netns.wrapper)
        return proxy, netns.reach(proxy, proxy.host)

    assert "--upstream-ca" in refusal(*start(NAME))
    assert "mismatch" in refusal(*start(REMOTE, SSL_CERT_FILE=ca.cert))
    # Nothing listens on the name's IPv6 address.
    assert start(NAME, SSL_CERT_FILE=ca.cert)[1].value("select 1") == 1
    assert [startup.server_name for startup in fake_redshift.startups()] == [NAME]


def test_name_that_does_not_resolve_is_reported(netns, start_proxy, db):
    proxy = start_proxy(db, "--upstream", "nowhere.test", wrapper=netns.wrapper)
    reason = refusal(proxy, netns.reach(proxy, proxy.host))
    assert "nowhere.test:5432" in reason
    assert "does not resolve" in reason


@pytest.mark.parametrize("mode", ["prefer", "require"])
def test_name_is_sent_even_when_nothing_is_verified(start_proxy, start_fake_redshift, ca, mode):
    fake_redshift = start_fake_redshift(tls=ca.issue())
    upstream = f"localhost:{fake_redshift.port}"
    start_proxy(fake_redshift, "--upstream", upstream, "--upstream-sslmode", mode).wire()
    assert fake_redshift.startups()[0].server_name == "localhost"


def test_sighup_reloads_the_roots(start_proxy, tls_db, ca, tmp_path):
    roots = Authority(tmp_path).cert
    proxy = start_proxy(tls_db, "--upstream-ca", roots)
    refusal(proxy)
    roots.write_text(ca.cert.read_text())
    proxy.signal(signal.SIGHUP)
    proxy.wait_for("reloaded")
    assert proxy.value(IS_ENCRYPTED)


def test_prefer_falls_back_when_the_user_may_not_use_tls(start_cluster, start_proxy, ca):
    cluster = start_cluster(tls=ca.issue(), hba=["hostssl all all all reject"])
    proxy = start_proxy(cluster)
    assert not proxy.value(IS_ENCRYPTED)

    # The server negotiates before it refuses, and libpq takes a second negotiation for an error.
    wire = proxy.wire(**{"_pq_.unheard_of": "on"})
    assert len(wire.greeting.of("v")) == 1


def test_prefer_falls_back_when_the_handshake_fails(fake_server, start_proxy):
    _, server = fake_server.take_login(start_proxy(fake_server))
    server.read_packet()
    server.send(b"S")
    server.read_bytes(1)
    server.close()
    assert fake_server.accept().read_packet() == messages.startup({"user": fake_server.user})


@pytest.mark.parametrize("mode", ["prefer", "require"])
@pytest.mark.parametrize(
    "answer",
    [messages.error("28000", "untrusted words"), b"S" + messages.error("28000", "untrusted words")],
    ids=["error_instead", "error_behind_the_answer"],
)
def test_nothing_from_before_tls_is_relayed(fake_server, start_proxy, answer, mode):
    proxy = start_proxy(fake_server, "--upstream-sslmode", mode)
    client, server = fake_server.take_login(proxy)
    server.read_packet()
    server.send(answer)
    replies = client.read_until_closed()
    assert replies.sqlstates == ["08001"]
    proxy.wait_for("connection_failed")
    assert "untrusted" not in str(replies) + proxy.log()


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_warehouse_with_tls_1_1_is_refused(fake_server, start_proxy, ca):
    client, server = fake_server.take_login(
        start_proxy(fake_server, "--upstream-sslmode", "require")
    )
    context = server_context(ca.issue())
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError):
        server.accept_tls(context)
    assert "protocol" in client.read().fields["M"]
