"""Logging in through ddlgate, with TLS on either leg, both or neither."""

import base64
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest
import redshift_connector

from support import messages
from support.endpoint import PASSWORD
from support.fake_server import server_context
from support.postgres import LOGIN_METHODS
from support.vacuum_setup import WITH_STATUS
from support.wait import wait_until
from support.wire import LoginError

AUTH_SASL_CONTINUE = 11
AUTH_SASL_FINAL = 12
GREETING_DEADLINE = 60
DIAL_DEADLINE = 300
LOGIN_DEADLINE = 600

upstream_modes = pytest.mark.parametrize("upstream_mode", ["disable", "require"])
client_tls = pytest.mark.parametrize("tls", [False, True], ids=["plain_client", "tls_client"])


@upstream_modes
@client_tls
def test_postgresqls_methods(start_proxy, tls_db, tls, upstream_mode):
    proxy = start_proxy(tls_db, "--upstream-sslmode", upstream_mode)
    settings = {} if tls else {"sslmode": "disable"}
    for user, method in LOGIN_METHODS.items():
        connection = proxy.connect(user=user, **settings)
        assert connection.pgconn.ssl_in_use == tls
        assert connection.execute("select current_user").fetchone() == (user,)
        if method != "trust":
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                proxy.connect(user=user, **settings, password="wrong")
    proxy.wait_for("login_refused", user="scram_user", sqlstate="28P01")
    assert PASSWORD not in proxy.log()


@upstream_modes
@client_tls
def test_redshifts_methods(start_proxy, start_fake_redshift, ca, monkeypatch, tls, upstream_mode):
    fake_redshift = start_fake_redshift(tls=ca.issue())
    proxy = start_proxy(fake_redshift, "--upstream-sslmode", upstream_mode)
    monkeypatch.setenv("SSL_CERT_FILE", proxy.wait_for("certificate")["path"])
    for login in ("trust", "password", "md5", "digest"):
        fake_redshift.configure(login=login)
        with proxy.connect_redshift(ssl=tls) as connection:
            assert connection.cursor().execute("select 1").fetchone() == [1]
    with pytest.raises(redshift_connector.InterfaceError, match="authentication failed"):
        proxy.connect_redshift(ssl=tls, password="wrong")

    token = "token-" * 3000
    fake_redshift.configure(login="token", password=token)
    assert proxy.wire(tls=tls, password=token).query("select 1").rows == [(b"1",)]
    with pytest.raises(LoginError, match="authentication failed"):
        proxy.wire(tls=tls, password="wrong")
    assert {startup.tls for startup in fake_redshift.startups()} == {upstream_mode == "require"}
    assert "token-" not in proxy.log()


@upstream_modes
@client_tls
def test_password_is_asked_for_only_where_scram_cannot_be_relayed(
    start_proxy, tls_db, tls, upstream_mode
):
    wire = start_proxy(tls_db, "--upstream-sslmode", upstream_mode).open_wire()
    if tls:
        wire.start_tls()
    wire.send(messages.startup({"user": "scram_user", "database": tls_db.dbname}))
    if tls and upstream_mode == "require":
        assert bytes(wire.read()) == messages.authentication(messages.AUTH_PASSWORD)
    else:
        assert bytes(wire.read()) == offer("SCRAM-SHA-256")


def test_channel_binding_needs_the_warehouses_own_certificate(start_cluster, start_proxy, ca):
    pair = ca.issue()
    cluster = start_cluster(tls=pair)
    settings = {"user": "scram_user", "channel_binding": "require"}
    with pytest.raises(psycopg.OperationalError, match="channel binding"):
        start_proxy(cluster).connect(**settings)
    sharing = start_proxy(cluster, "--tls-cert", pair.cert, "--tls-key", pair.key)
    assert sharing.value("select current_user", **settings) == "scram_user"


def test_unusual_passwords_are_prepared_as_postgresql_does(start_cluster, start_proxy, ca):
    cluster = start_cluster(tls=ca.issue())
    proxy = start_proxy(cluster)
    passwords = {
        "normalised": "\u2168\u00aa e\u0301",
        "with what is mapped away": "a\u00adb\u00a0c",
        "only what is mapped away": "\u00ad",
        "with a zero-width space": "a\u200bb",
        "prohibited": "\u00e9\u0007\u00aa",
        "mixed directions": "\u0627\u00aa",
        "newer than Unicode 3.2": "\U0001f511\u00aa",
        "full of SCRAM's own syntax": "a,b=c",
        "long": "\u00aa" * 400,
        "prohibited only before it is normalised": "a\u0341b",
        "of mixed directions only before it is normalised": "\u0627\u2135\u0627",
        "of mixed directions only after it is normalised": "a\ufe70",
        "starting from the right only before it is normalised": "\ufe70\u0627",
        "newer than Unicode 3.2 only before it is normalised": "\u1d2c",
        "normalised differently since Unicode 3.2": "\U0002f868",
        "composed differently since Unicode 3.2": "\u0b47\u0300\u0b3e",
        "much longer once normalised": "\ufdfa",
    }
    if cluster.version >= 14:  # Before that, the server itself refuses to store it.
        passwords["very long"] = "\u00aa" * 4000
    for kind, password in passwords.items():
        cluster.sql(f"alter role scram_user password '{password}'")
        for endpoint in (cluster, proxy):
            assert endpoint.value("select 1", user="scram_user", password=password) == 1, kind


def test_a_plaintext_client_that_could_bind_the_channel_is_told_what_to_change(start_proxy, tls_db):
    def answer(endpoint, flag):
        wire = endpoint.open_wire()
        wire.send(messages.startup({"user": "scram_user", "database": tls_db.dbname}))
        assert bytes(wire.read()) == offer("SCRAM-SHA-256")
        first = flag + b",,n=,r=nonce"
        body = messages.cstring("SCRAM-SHA-256") + messages.int32(len(first)) + first
        wire.send(bytes(messages.Message("p", body)))
        return wire.read()

    encrypting = start_proxy(tls_db, "--upstream-sslmode", "require")
    assert answer(tls_db, b"y").kind == "R"
    assert answer(start_proxy(tls_db, "--upstream-sslmode", "disable"), b"y").kind == "R"
    assert answer(encrypting, b"n").kind == "R"
    error = answer(encrypting, b"y").fields
    assert error["C"] == "28000"
    assert "without TLS" in error["M"]
    assert "sslmode=require" in error["M"]


@client_tls
@pytest.mark.parametrize(
    ("sent", "is_logged"),
    [
        (messages.TERMINATE, False),
        (messages.TERMINATE + messages.startup({"user": "dbt"}), False),
        (b"GET / HTTP/1.1\r\n\r\n", True),
        (messages.int32(4), True),
    ],
    ids=["terminate", "terminate_first", "http", "empty_packet"],
)
def test_what_is_no_start_up_packet_gets_no_answer(start_proxy, tls_db, tls, sent, is_logged):
    proxy = start_proxy(tls_db)
    for endpoint in (tls_db, proxy):
        wire = endpoint.open_wire()
        if tls:
            wire.start_tls()
        wire.send(sent)
        assert wire.read_until_closed() == []
    proxy.stop()
    assert bool(proxy.events("connection_failed")) == is_logged


@pytest.mark.parametrize(
    "opening", [messages.SSL_REQUEST, messages.startup({"user": "md5_user"})], ids=["tls", "login"]
)
def test_a_client_that_terminates_at_once_gets_no_error(proxy, opening):
    wire = proxy.open_wire()
    wire.send(opening, messages.TERMINATE)
    assert wire.read_until_closed().errors == []
    proxy.stop()
    assert proxy.events("connection_failed") == []


def memory_holds(pid, text):
    """Leaves out the sanitizer's shadow, which is vast and holds no data."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, permissions = line.split()[:2]
            start, end = (int(address, 16) for address in addresses.split("-"))
            if permissions.startswith("rw") and end - start < 2**26:
                with suppress(OSError):
                    memory.seek(start)
                    if text.encode() in memory.read(end - start):
                        return True
    return False


@pytest.mark.parametrize("pieces", [1, 2])
def test_password_is_wiped(start_proxy, tls_db, pieces):
    proxy = start_proxy(tls_db, "--http", "127.0.0.1:0")
    wire = proxy.open_wire()
    wire.start_tls()
    wire.send(messages.startup({"user": "scram_user", "database": tls_db.dbname}))
    wire.read()
    # Long, so that what follows it through the buffers cannot hide a copy by overwriting it.
    answer = messages.password("x" * 4000 + PASSWORD)
    if pieces == 2:
        counter = 'ddlgate_bytes_total{from="client"}'
        before = proxy.metrics()[counter]
        wire.send(answer[:100])
        wait_until(lambda: proxy.metrics()[counter] > before, "the first piece to be read")
        answer = answer[100:]
    wire.send(answer)
    assert wire.read_until_closed().sqlstates == ["28P01"]
    assert memory_holds(proxy.pid, tls_db.address)
    assert not memory_holds(proxy.pid, PASSWORD)


def offer(*mechanisms):
    names = b"".join(map(messages.cstring, [*mechanisms, ""]))
    return messages.authentication(messages.AUTH_SASL, names)


@pytest.fixture
def fake_server_proxy(start_proxy, fake_server):
    return start_proxy(fake_server)


@pytest.fixture
def scram(fake_server, fake_server_proxy, ca):
    """A login in which the proxy has begun SCRAM: the client, the server, and the proxy's nonce."""
    client, server = fake_server.take_login(fake_server_proxy, tls=True)
    server.accept_tls(server_context(ca.issue()))
    server.read_packet()
    server.send(offer("SCRAM-SHA-256-PLUS", "SCRAM-SHA-256"))
    client.read()
    client.send(messages.password(PASSWORD))
    first = messages.Reader(server.read().body)
    assert first.cstring() == "SCRAM-SHA-256-PLUS"
    binding, _, _, nonce = first.sized().decode().split(",")
    assert binding == "p=tls-server-end-point"
    return client, server, nonce


def challenge(text):
    return messages.authentication(AUTH_SASL_CONTINUE, text.encode())


@pytest.mark.parametrize(
    "verdict",
    [messages.authentication(AUTH_SASL_FINAL, b"v=" + base64.b64encode(bytes(32))), b""],
    ids=["wrong", "missing"],
)
def test_warehouse_must_prove_that_it_knows_the_password(scram, verdict):
    client, server, nonce = scram
    server.send(challenge(f"{nonce}more,s=c2FsdA==,i=4096"))
    server.read()
    server.send(verdict, messages.authentication(messages.AUTH_OK), messages.ready())
    replies = client.read_until_closed()
    assert replies.kinds == "E"
    assert "SCRAM" in replies.errors[0]["M"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("{nonce}more,s=c2FsdA==,i=2000000000", "iteration"),
        ("{nonce}more,s=c2FsdA==,i=0", "iteration"),
        ("r=another,s=c2FsdA==,i=4096", "nonce"),
        ("{nonce}more,s=!,i=4096", "malformed"),
        ("", "malformed"),
    ],
)
def test_bad_scram_challenge_is_refused(scram, text, complaint):
    client, server, nonce = scram
    server.send(challenge(text.format(nonce=nonce)))
    assert complaint in client.read().fields["M"]
    assert server.read_until_closed() == []


def cpu_ticks(stat_path):
    user, system = Path(stat_path).read_text().split()[13:15]
    return int(user) + int(system)


def test_key_is_derived_off_the_loop(fake_server_proxy, scram):
    _, server, nonce = scram
    pid = fake_server_proxy.pid
    paths = f"/proc/{pid}/task/{pid}/stat", f"/proc/{pid}/stat"
    before = list(map(cpu_ticks, paths))
    server.send(challenge(f"{nonce}more,s=c2FsdA==,i=300000"))
    assert b",p=" in server.read().body
    on_the_loop, in_all = (cpu_ticks(path) - was for path, was in zip(paths, before, strict=True))
    assert on_the_loop < in_all / 2


def test_client_may_leave_while_its_key_is_derived(scram):
    client, server, nonce = scram
    server.send(challenge(f"{nonce}more,s=c2FsdA==,i=300000"))
    client.close()
    assert server.read_until_closed().kinds in ("", "p")


@pytest.mark.parametrize("sender", [0, 1], ids=["client", "warehouse"])
def test_login_has_a_size_limit(fake_server, start_proxy, sender):
    sides = client, server = fake_server.take_login(
        start_proxy(fake_server, "--upstream-sslmode=disable")
    )
    server.send(messages.authentication(messages.AUTH_PASSWORD))
    client.read()
    sides[sender].send(b"p" + messages.int32(2**20))
    assert client.read_until_closed().sqlstates == ["54000"]


def test_login_has_deadlines_and_a_session_has_none(start_proxy, db, clock):
    proxy = start_proxy(db, *WITH_STATUS, env=clock.env)
    session, silent, shaking_hands, asked = proxy.wire(), *(proxy.open_wire() for _ in range(3))
    shaking_hands.send(messages.SSL_REQUEST)
    assert shaking_hands.read_bytes(1) == b"S"
    asked.send(messages.startup({"user": "md5_user"}))
    assert asked.read().kind == "R"

    clock.advance(proxy, GREETING_DEADLINE)
    assert silent.read_until_closed().sqlstates == ["57P05"]
    assert shaking_hands.read_until_closed() == []
    assert not asked.has_input()

    clock.advance(proxy, LOGIN_DEADLINE)
    assert asked.read_until_closed().sqlstates == ["57P05"]
    assert session.query("select 1").rows == [(b"1",)]


@pytest.fixture
def dialling(start_proxy, fake_server, clock):
    """A login whose request for TLS the server has yet to answer: the proxy, client and server."""
    proxy = start_proxy(fake_server, *WITH_STATUS, env=clock.env)
    client, server = fake_server.take_login(proxy)
    assert server.read_packet() == messages.SSL_REQUEST
    return proxy, client, server


def test_warehouse_that_has_to_wake_is_waited_for(dialling, clock):
    proxy, client, server = dialling
    clock.advance(proxy, 120)
    server.send(b"N")
    server.read_packet()
    clock.advance(proxy, 120)
    server.send(messages.authentication(messages.AUTH_OK), messages.ready())
    assert client.read_until().kinds == "RZ"


def test_warehouse_that_never_answers_is_named(dialling, fake_server, clock):
    proxy, client, _ = dialling
    clock.advance(proxy, DIAL_DEADLINE)
    [error] = client.read_until_closed().errors
    assert f"{fake_server.address}: timed out" in error["M"]


def test_log_says_why_a_client_timed_out(dialling, fake_server, clock):
    proxy, client, server = dialling
    clock.advance(proxy, 10)
    client.close()
    reason = proxy.wait_for("connection_failed")["reason"]
    assert f"{fake_server.address} had not answered" in reason
    assert server.read_until_closed() == []


def test_protocol_negotiation_is_the_servers(proxy, db):
    for version in (messages.PROTOCOL_3_2, messages.PROTOCOL_3_0 + 9999):
        direct, proxied = (
            endpoint.wire(version=version, **{"_pq_.unheard_of": "on"}) for endpoint in (db, proxy)
        )
        assert proxied.greeting.kinds[0] == "v"
        assert proxied.greeting.comparable() == direct.greeting.comparable()


@client_tls
def test_cancel_request_stops_a_query(start_proxy, tls_db, tls):
    tls_db.sql("create table t (n int)")
    wire = start_proxy(tls_db).wire(tls=True, version=messages.PROTOCOL_3_2)
    with tls_db.locked("t", "access exclusive"):
        wire.send(messages.query("select * from t"))
        tls_db.wait_until_blocked(wire.pid)
        wire.cancel(tls=tls)
        assert wire.read_until().sqlstates == ["57014"]


@client_tls
def test_long_cancel_key_is_forwarded_under_the_upstreams_tls(fake_server, start_proxy, ca, tls):
    request = messages.cancel_request(7, bytes(range(256)))
    wire = start_proxy(fake_server, "--upstream-ca", ca.cert).open_wire()
    if tls:
        wire.start_tls()
    wire.send(request)
    server = fake_server.accept()
    server.accept_tls(server_context(ca.issue()))
    assert server.read_packet() == request
    server.close()
    assert wire.read_until_closed() == []
