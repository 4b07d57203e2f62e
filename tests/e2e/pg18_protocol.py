"""What needs PostgreSQL 18's server or its libpq.

pytest does not collect this file by its name. `scripts/test-pg 18` runs it.
"""

import signal
import subprocess

import pytest

from support import messages
from support.postgres import LOGIN_METHODS, program
from support.wait import TIMEOUT

NEWEST = {"min_protocol_version": "3.2", "max_protocol_version": "3.2"}
DIRECT = {"sslmode": "require", "sslnegotiation": "direct"}
SHORT_KEY_SIZE = 4


@pytest.fixture
def proxy(start_proxy, tls_db):
    assert tls_db.cluster.version >= 18
    tls_db.sql("create table t (n int)")
    return start_proxy(tls_db)


@pytest.fixture
def psql(cleanup):
    def start(endpoint, sql, **settings):
        # This process's own libpq may be too old to accept the settings.
        conninfo = " ".join([endpoint.conninfo(), *map("=".join, settings.items())])
        command = [program("psql"), "-XAt", "--command", sql, conninfo]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        return process

    return start


def output(process):
    return process.communicate(timeout=TIMEOUT)[0].decode().strip()


@pytest.mark.parametrize(
    "tls", [{"sslmode": "disable"}, {"sslmode": "require"}, DIRECT], ids=["plain", "tls", "direct"]
)
def test_libpq_logs_in_with_protocol_3_2(proxy, psql, tls):
    for user in LOGIN_METHODS:
        assert output(psql(proxy, "select current_user", user=user, **NEWEST, **tls)) == user


def test_libpq_is_negotiated_down_by_an_older_warehouse(start_proxy, psql, fake_server):
    older = start_proxy(fake_server, "--upstream-sslmode", "disable")
    client = psql(older, "select 1", **NEWEST)
    server = fake_server.accept()
    assert server.read_packet()[4:8] == messages.int32(messages.PROTOCOL_3_2)
    server.send(messages.message("v", messages.int32(messages.PROTOCOL_3_0) + messages.int32(0)))
    assert "server only supports protocol version 3.0" in output(client)


def test_long_cancel_key_is_the_servers_own(proxy, tls_db):
    wire = proxy.wire(version=messages.PROTOCOL_3_2)
    assert len(wire.secret) > SHORT_KEY_SIZE
    with tls_db.locked("t", "access exclusive"):
        wire.send(messages.query("select * from t"))
        tls_db.wait_until_blocked(wire.pid)
        tls_db.open_wire().send(messages.cancel_request(wire.pid, wire.secret))
        assert wire.read_until().sqlstates == ["57014"]


def test_only_the_whole_key_cancels_a_queued_vacuum(proxy, tls_db):
    holder, waiter = proxy.wire(), proxy.wire(version=messages.PROTOCOL_3_2)
    with tls_db.locked("t"):
        holder.send(messages.query("vacuum t"))
        tls_db.wait_until_blocked(holder.pid)
        waiter.send(messages.query("vacuum t"))
        proxy.wait_for("vacuum_queued")
        for wrong in (waiter.secret[:SHORT_KEY_SIZE], waiter.secret[:-4] + b"nope"):
            other = proxy.open_wire()
            other.send(messages.cancel_request(waiter.pid, wrong))
            other.read_until_closed()
        assert not waiter.has_input()
        waiter.cancel(tls=True)
        assert waiter.read_until().sqlstates == ["57014"]


def test_ctrl_c_in_psql_cancels_with_a_long_key(proxy, tls_db, psql):
    with tls_db.locked("t", "access exclusive"):
        client = psql(proxy, "select * from t", **NEWEST, **DIRECT)
        tls_db.wait_until_blocked()
        client.send_signal(signal.SIGINT)
        assert "canceling statement due to user request" in output(client)


def test_vacuum_only_takes_the_mutex(proxy):
    assert proxy.wire().query("vacuum only t").tags == ["VACUUM"]
    proxy.wait_for("vacuum_finished", outcome="ok")
