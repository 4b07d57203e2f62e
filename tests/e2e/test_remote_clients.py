"""The warehouse sees ddlgate's address, so ddlgate must be wary of clients not on loopback."""

import psycopg
import pytest

from support import messages
from support.endpoint import LOOPBACK
from support.netns import REMOTE, REMOTE_V6
from support.wire import LoginError


@pytest.fixture
def start_open_proxy(netns, start_proxy, tls_db):
    def start(*options, listen="[::]:0"):
        upstream = netns.bring(tls_db)
        return start_proxy(upstream, "--listen", listen, *options, wrapper=netns.wrapper)

    return start


@pytest.mark.parametrize(
    ("listen", "source"), [("0.0.0.0:0", REMOTE), ("[::]:0", REMOTE), ("[::]:0", REMOTE_V6)]
)
def test_remote_client_needs_tls_and_a_password(netns, start_open_proxy, listen, source):
    proxy = start_open_proxy(listen=listen)
    remote = netns.reach(proxy, source)
    with pytest.raises(psycopg.OperationalError, match=f"{source} .*--allow-plaintext"):
        remote.connect(user="scram_user", sslmode="disable")
    with pytest.raises(psycopg.OperationalError, match="--allow-trust"):
        remote.connect(user="trust_user", sslmode="require")
    proxy.wait_for("connection_failed", user="trust_user")
    for user in ("password_user", "md5_user", "scram_user"):
        assert remote.value("select current_user", user=user) == user


@pytest.mark.parametrize("source", [LOOPBACK, "127.8.9.10", "::1"])
def test_loopback_client_needs_neither(netns, start_open_proxy, source):
    assert netns.reach(start_open_proxy(), source).value("select 1", sslmode="disable") == 1


def test_allow_plaintext_allows_only_that(netns, start_open_proxy):
    remote = netns.reach(start_open_proxy("--allow-plaintext"), REMOTE)
    assert remote.value("select 1", user="scram_user", sslmode="disable") == 1
    with pytest.raises(LoginError, match="--allow-trust"):
        remote.wire()


def test_allow_trust_allows_only_that(netns, start_open_proxy):
    remote = netns.reach(start_open_proxy("--allow-trust"), REMOTE)
    assert remote.value("select 1") == 1
    with pytest.raises(LoginError, match="--allow-plaintext"):
        remote.wire()


def test_query_sent_ahead_of_a_refused_login_never_runs(netns, start_open_proxy, tls_db):
    wire = netns.reach(start_open_proxy(), REMOTE).open_wire()
    wire.start_tls()
    startup = messages.startup({"user": "trust_user", "database": tls_db.dbname})
    wire.send(startup, messages.password("unasked"), messages.query("select 'too early'"))
    assert wire.read_until_closed().kinds == "E"
    assert tls_db.statements() == []


def test_remote_client_may_cancel_in_plaintext(netns, start_open_proxy, tls_db):
    """Before version 17, libpq knows no other way."""
    tls_db.sql("create table t (n int)")
    wire = netns.reach(start_open_proxy(), REMOTE).wire(tls=True, user="md5_user")
    with tls_db.locked("t", "access exclusive"):
        wire.send(messages.query("select * from t"))
        tls_db.wait_until_blocked(wire.pid)
        wire.cancel()
        assert wire.read_until().sqlstates == ["57014"]
