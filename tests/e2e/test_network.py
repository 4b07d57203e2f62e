"""The two TCP legs: finding the warehouse, keepalives and back-pressure."""

import socket
from contextlib import suppress
from pathlib import Path

import pytest

from support import messages
from support.comparison import succeed
from support.endpoint import LOOPBACK
from support.fake_server import FakeServer
from support.netns import NAME
from support.sandbox import private_hosts_file, sandboxed
from support.vacuum_setup import WITH_STATUS
from support.wait import wait_until
from support.wire import LoginError

MIB = 1 << 20
KEEPALIVE_TIMER = "02"
# Far more than the kernel buffers on two legs.
FLOOD_MIB = 200


@pytest.fixture
def hosts(tmp_path):
    return private_hosts_file(tmp_path)


@pytest.fixture
def named_proxy(db, start_proxy, hosts):
    options = ["--upstream", f"{NAME}:{db.port}", "--upstream-sslmode", "disable"]
    return start_proxy(db, *options, env={"RESOLV_MULTI": "on"})


def refusal(proxy):
    with pytest.raises(LoginError) as raised:
        proxy.wire()
    assert raised.value.fields["C"].startswith("08")
    return raised.value.fields["M"]


def test_an_unreachable_warehouse_is_named_with_the_cause(db, start_proxy, cleanup):
    deaf = cleanup.enter_context(socket.socket())
    deaf.bind((LOOPBACK, 0))
    _, port = deaf.getsockname()
    proxy = start_proxy(db, "--upstream", f"{LOOPBACK}:{port}")

    assert f"{LOOPBACK}:{port}: connection refused" in refusal(proxy)
    assert f"{LOOPBACK}:{port}" in proxy.wait_for("connection_failed")["reason"]


@sandboxed
def test_the_name_is_resolved_for_each_connection_and_every_address_is_tried(request):
    db, hosts, proxy = map(request.getfixturevalue, ["db", "hosts", "named_proxy"])
    assert f"{NAME}:{db.port}: its name does not resolve" in refusal(proxy)

    # The resolver puts ::1 first.
    hosts.write_text(f"::1 {NAME}\n{LOOPBACK} {NAME}\n")
    assert proxy.value("select 1") == 1

    dead = ["127.0.0.2", "127.0.0.3", "::1"]
    hosts.write_text("".join(f"{host} {NAME}\n" for host in dead))
    message = refusal(proxy)
    assert [host for host in dead if f"connection refused ({host})" in message] == dead


@sandboxed
def test_a_slow_address_is_passed_over_and_tried_again_if_the_others_fail(request):
    fixture = request.getfixturevalue
    hosts, clock, cleanup = map(fixture, ["hosts", "clock", "cleanup"])
    second = fixture("fake_server")
    first = cleanup.enter_context(FakeServer("::1", second.port))
    hosts.write_text(f"::1 {NAME}\n{LOOPBACK} {NAME}\n")
    options = ["--upstream", f"{NAME}:{first.port}", "--upstream-sslmode", "prefer", *WITH_STATUS]
    proxy = fixture("start_proxy")(first, *options, env=clock.env | {"RESOLV_MULTI": "on"})
    _, slow = first.take_login(proxy)
    slow.read_packet()

    clock.advance(proxy, 5)
    second.accept().close()
    slow = first.accept()
    slow.read_packet()
    clock.advance(proxy, 120)
    slow.send(b"N")

    assert slow.read_packet() == messages.startup({"user": first.user})


def tcp_timer(local_port, remote_port):
    for line in Path("/proc/net/tcp").read_text().splitlines():
        _, local, remote, _, _, timer, *_ = line.split()
        if local.endswith(f":{local_port:04X}") and remote.endswith(f":{remote_port:04X}"):
            return timer.split(":")[0]
    return None


def test_both_legs_have_keepalives(db, proxy):
    wire = proxy.wire()
    [(outgoing_port,)] = wire.query("select inet_client_port()").rows
    legs = [(proxy.port, wire.socket.getsockname()[1]), (int(outgoing_port), db.port)]

    assert wait_until(lambda: all(tcp_timer(*leg) == KEEPALIVE_TIMER for leg in legs), "keepalives")


def test_a_client_that_does_not_read_holds_back_the_server_and_nobody_else(db, proxy):
    wire = proxy.wire()
    wire.send(messages.query(f"select repeat('x', {MIB}) from generate_series(1, {FLOOD_MIB})"))

    def is_held_back():
        activity = "select wait_event from pg_stat_activity where pid = %s"
        return proxy.value(activity, [wire.pid]) == "ClientWrite"

    wait_until(lambda: all(is_held_back() for _ in range(20)), "the server to be held back")
    assert wire.read().kind == "T"
    assert sum(wire.read().values == (b"x" * MIB,) for _ in range(FLOOD_MIB)) == FLOOD_MIB


def test_a_server_that_does_not_read_holds_back_the_client_and_nobody_else(db, proxy):
    db.sql("create unlogged table t (line text)")
    wire = proxy.wire()
    row = messages.copy_data(b"x" * MIB + b"\n")
    sent = 0

    with db.locked("t", "access exclusive"):
        wire.send(messages.query("copy t from stdin"))
        timeout = wire.socket.gettimeout()
        wire.socket.settimeout(1)
        with suppress(TimeoutError):
            while sent < FLOOD_MIB * MIB:
                sent += wire.socket.send(row[sent % len(row) :])
        wire.socket.settimeout(timeout)
        assert sent < FLOOD_MIB * MIB / 2
        succeed(proxy.wire(), "select 1")

    replies = wire.exchange(row[sent % len(row) :], messages.COPY_DONE)
    assert replies.tags == [f"COPY {sent // len(row) + 1}"]
