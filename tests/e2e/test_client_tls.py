"""TLS between clients and ddlgate, and the certificate that it shows them."""

import shutil
import signal
import socket
import ssl
import stat
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509

from support import messages
from support.proxy import run_ddlgate
from support.wire import tls_context


def shown_certificate(proxy):
    wire = proxy.open_wire()
    wire.start_tls()
    return x509.load_der_x509_certificate(wire.socket.getpeercert(binary_form=True))


def read_certificate(path):
    return x509.load_pem_x509_certificate(Path(path).read_bytes())


def log_in(proxy, wire):
    wire.login({"user": proxy.user, "database": proxy.dbname})
    assert wire.query("select 1").rows == [(b"1",)]


def limited_to(version):
    context = tls_context()
    context.set_ciphers("ALL:@SECLEVEL=0")
    context.minimum_version = context.maximum_version = version
    return context


@pytest.mark.parametrize("direct", [False, True], ids=["ssl_request", "direct"])
def test_tls_is_offered_though_the_warehouse_has_none(proxy, direct):
    wire = proxy.open_wire()
    wire.start_tls(direct=direct)
    assert wire.socket.selected_alpn_protocol() == "postgresql"
    log_in(proxy, wire)


def test_direct_tls_needs_alpn(proxy):
    wire = proxy.open_wire()
    wire.start_tls(tls_context(), direct=True)
    wire.send(messages.startup({"user": proxy.user}))
    assert "ALPN" in wire.read().fields["M"]
    with pytest.raises(ssl.SSLError):
        proxy.open_wire().start_tls(tls_context(alpn=["h2"]), direct=True)


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_1_2_is_the_oldest(proxy):
    for version in (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3):
        wire = proxy.open_wire()
        wire.start_tls(limited_to(version))
        log_in(proxy, wire)
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        proxy.open_wire().start_tls(limited_to(ssl.TLSVersion.TLSv1_1))


@pytest.mark.parametrize("then_tls", [False, True])
def test_gss_encryption_is_declined(proxy, then_tls):
    wire = proxy.open_wire()
    wire.send(messages.GSSENC_REQUEST)
    assert wire.read_bytes(1) == b"N"
    if then_tls:
        wire.start_tls()
    log_in(proxy, wire)


def test_plaintext_behind_the_request_for_tls_is_refused(start_proxy, fake_redshift):
    wire = start_proxy(fake_redshift).open_wire()
    wire.send(messages.SSL_REQUEST, messages.startup({"user": fake_redshift.user}))
    assert wire.read_until_closed().sqlstates == ["08P01"]
    assert fake_redshift.startups() == []


def test_tls_within_tls_is_refused(proxy):
    wire = proxy.open_wire()
    wire.start_tls()
    wire.send(messages.SSL_REQUEST)
    assert wire.read_until_closed().sqlstates == ["08P01"]


def test_large_messages_cross_two_encrypted_legs(start_proxy, tls_db):
    text = "".join(f"{number:x}," for number in range(500_000))
    assert start_proxy(tls_db).value("select %s::text", [text], sslmode="require") == text


def test_self_signed_certificate_can_be_trusted_as_the_log_says(proxy):
    event = proxy.wait_for("certificate")
    assert Path(event["path"]).parent == proxy.state_home / "ddlgate"
    assert "sslrootcert" in event["hint"]
    assert "SSL_CERT_FILE" in event["hint"]
    assert proxy.value("select 1", sslmode="verify-full", sslrootcert=event["path"]) == 1

    context = tls_context(event["path"])
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    for name in ("localhost", "127.0.0.1", "::1", socket.gethostname()):
        proxy.open_wire().start_tls(context, server_name=name)
    with pytest.raises(ssl.SSLCertVerificationError):
        proxy.open_wire().start_tls(context, server_name="other.test")


def test_self_signed_key_is_private_and_signs_no_certificates(proxy):
    path = Path(proxy.wait_for("certificate")["path"])
    assert stat.S_IMODE(path.with_suffix(".key").stat().st_mode) == 0o600
    extensions = read_certificate(path).extensions
    constraints = extensions.get_extension_for_class(x509.BasicConstraints)
    assert (constraints.critical, constraints.value.ca) == (True, False)


def test_self_signed_certificate_is_made_once(start_proxy, db, tmp_path):
    first = start_proxy(db, env={"XDG_STATE_HOME": None, "HOME": tmp_path})
    second = start_proxy(db, env={"XDG_STATE_HOME": tmp_path / ".local/state"})
    assert shown_certificate(first) == shown_certificate(second)


def test_kept_certificate_and_key_are_used_unchanged(start_proxy, db, ca, tmp_path):
    """Clients have pinned the certificate that an earlier release left under these names."""
    pair = ca.issue(expires_in=timedelta(days=300))
    (directory := tmp_path / "ddlgate").mkdir()
    kept = {"server.crt": Path(pair.cert).read_bytes(), "server.key": Path(pair.key).read_bytes()}
    for name, content in kept.items():
        (directory / name).write_bytes(content)

    proxy = start_proxy(db, env={"XDG_STATE_HOME": tmp_path})
    assert shown_certificate(proxy) == read_certificate(pair.cert)
    assert {path.name: path.read_bytes() for path in directory.iterdir()} == kept


@pytest.mark.parametrize("fault", ["about_to_expire", "damaged", "wrong_key"])
def test_kept_certificate_is_replaced(start_proxy, db, ca, tmp_path, fault):
    old = ca.issue(expires_in=timedelta(days=3 if fault == "about_to_expire" else 300))
    directory = tmp_path / "ddlgate"
    directory.mkdir()
    kept = Path(shutil.copy(old.cert, directory / "server.crt"))
    shutil.copy(ca.issue().key if fault == "wrong_key" else old.key, kept.with_suffix(".key"))
    if fault == "damaged":
        kept.write_text(kept.read_text()[:100])

    shown = shown_certificate(start_proxy(db, env={"XDG_STATE_HOME": tmp_path}))
    assert shown == read_certificate(kept)
    assert shown.not_valid_after_utc > datetime.now(UTC) + timedelta(days=365)


def test_certificate_stays_in_memory_where_nothing_is_writable(start_proxy, db):
    proxy = start_proxy(db, env={"XDG_STATE_HOME": "/dev/null"})
    assert "memory" in proxy.wait_for("certificate", level="warn")["hint"]
    assert proxy.value("select 1", sslmode="require") == 1

    before = shown_certificate(proxy)
    proxy.signal(signal.SIGHUP)
    proxy.wait_for("reloaded")
    assert shown_certificate(proxy) == before


def test_client_that_distrusts_the_certificate_is_logged(proxy, ca):
    with pytest.raises(ssl.SSLCertVerificationError):
        proxy.open_wire().start_tls(tls_context(ca.cert))
    assert "trust" in proxy.wait_for("tls_failed")["hint"]


def test_sighup_reloads_the_certificate_and_drops_nobody(start_proxy, db, ca):
    pair, renewed = ca.issue(), ca.issue()
    proxy = start_proxy(db, "--tls-cert", pair.cert, "--tls-key", pair.key)
    original = read_certificate(pair.cert)
    connection = proxy.connect(sslmode="verify-full", sslrootcert=ca.cert)
    assert not proxy.state_home.exists()

    shutil.copy(renewed.cert, pair.cert)
    proxy.signal(signal.SIGHUP)
    assert "--tls-key" in proxy.wait_for("reload_failed")["reason"]
    assert shown_certificate(proxy) == original

    shutil.copy(renewed.key, pair.key)
    proxy.signal(signal.SIGHUP)
    proxy.wait_for("reloaded")
    assert shown_certificate(proxy) == read_certificate(renewed.cert)
    assert connection.execute("select 1").fetchone() == (1,)


def test_expired_certificate_is_warned_of(start_proxy, db, ca):
    pair = ca.issue(expires_in=timedelta(days=-1))
    proxy = start_proxy(db, "--tls-cert", pair.cert, "--tls-key", pair.key)
    assert "expired" in proxy.wait_for("certificate", level="warn")["hint"]


@pytest.mark.parametrize("option", ["--tls-cert", "--tls-key", "--upstream-ca"])
@pytest.mark.parametrize("content", [None, "not PEM"], ids=["missing", "not_pem"])
def test_unusable_file_stops_start_up(cluster, ca, tmp_path, option, content):
    pair, bad = ca.issue(), tmp_path / "bad.pem"
    if content:
        bad.write_text(content)
    files = {"--tls-cert": pair.cert, "--tls-key": pair.key, option: bad}
    options = [f"{name}={path}" for name, path in files.items()]
    result = run_ddlgate("--upstream", cluster.address, "--listen", "127.0.0.1:0", *options)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert f'{option} "{bad}"' in line
