"""SIGTERM lets work finish, up to a deadline or a second signal."""

import signal

import pytest

from support import messages
from support.vacuum_setup import obstruct


@pytest.fixture(autouse=True)
def table(db):
    db.sql("create table t (n int)")


def defer_vacuum(start_proxy, db, *options):
    """Returns a proxy whose only client has left, and whose deferred VACUUM waits for a lock."""
    proxy = start_proxy(db, "--vacuum-mode", "background", *options)
    proxy.sql("vacuum public.t", application_name="dbt")
    db.wait_until_blocked()
    return proxy


@pytest.mark.parametrize("signum", [signal.SIGTERM, signal.SIGINT])
def test_idle_proxy_stops(proxy, signum):
    proxy.signal(signum)
    assert proxy.wait() == 0
    assert proxy.events()[-1]["event"] == "stopped"


def test_open_connection_finishes_while_new_ones_are_refused(start_proxy, db):
    proxy = start_proxy(db, "--http", "127.0.0.1:0", "--stop-timeout", "none")
    wire = proxy.wire()
    wire.query("begin; insert into t values (1)")
    proxy.signal(signal.SIGTERM)
    proxy.wait_for("stopping", connections=1)

    assert (proxy.get("/readyz").status, proxy.get("/healthz").status) == (503, 200)
    with pytest.raises(ConnectionRefusedError):
        proxy.open_wire()
    assert wire.query("commit").tags == ["COMMIT"]
    wire.close()
    assert proxy.wait() == 0
    assert proxy.events("abandoned") == []


def test_queued_vacuums_still_get_their_turn(start_proxy, db):
    proxy = start_proxy(db, "--stop-timeout", "none")
    wires = [proxy.wire(), proxy.wire()]
    with db.locked("t"):
        for wire in wires:
            wire.send(messages.query("vacuum t"))
        proxy.wait_for("vacuum_queued")
        proxy.signal(signal.SIGTERM)
        proxy.wait_for("stopping")
    assert [wire.read_until().tags for wire in wires] == [["VACUUM"]] * 2


def test_deferred_vacuum_finishes(start_proxy, db):
    with db.locked("t"):
        proxy = defer_vacuum(start_proxy, db, "--stop-timeout", "none")
        proxy.signal(signal.SIGTERM)
        proxy.wait_for("stopping", vacuums_owed=1)
    assert proxy.wait() == 0
    assert proxy.events("vacuum_finished", outcome="ok")
    assert db.vacuum_count("t") == 1


@pytest.mark.parametrize("timeout", ["200ms", "none"], ids=["deadline", "second_signal"])
def test_what_is_abandoned_is_logged(start_proxy, db, timeout):
    db.sql("insert into t default values")
    with obstruct(db, "t"):
        proxy = defer_vacuum(start_proxy, db, "--stop-timeout", timeout)
        idle, queued, not_logged_in = proxy.wire(tls=True), proxy.wire(), proxy.open_wire()
        not_logged_in.start_tls()
        queued.send(messages.query("vacuum t"))
        proxy.wait_for("vacuum_queued")
        proxy.signal(signal.SIGTERM)
        if timeout == "none":
            proxy.signal(signal.SIGTERM)
        assert proxy.wait() == 0
    assert proxy.events("abandoned", connections=4, vacuums_owed=1)
    assert [event["statement"] for event in proxy.events("vacuum_failed")] == ["vacuum public.t"]
    assert len(proxy.events("vacuum_started")) == 1
    for wire in (idle, queued, not_logged_in):
        assert wire.read_until_closed().sqlstates == ["57P01"]


def test_client_that_reads_nothing_cannot_outlast_the_deadline(start_proxy, db):
    proxy = start_proxy(db, "--stop-timeout", "200ms")
    wire = proxy.wire()
    wire.send(messages.query("select repeat('x', 1000000) from generate_series(1, 100)"))
    wire.read()
    proxy.signal(signal.SIGTERM)
    assert proxy.wait() == 0
    assert proxy.events("abandoned", connections=1)


def test_port_can_be_taken_again_at_once(proxy, start_proxy, db):
    proxy.wire()
    proxy.stop()
    assert start_proxy(db, "--listen", proxy.address).value("select 1") == 1
