"""Peers that stop reading, descriptors that run out, and a name that stops resolving."""

import os
import resource
import select
import signal

import pytest

from support import messages
from support.endpoint import LOOPBACK
from support.sandbox import private_hosts_file, sandboxed
from support.vacuum_setup import (
    WITH_STATUS,
    assert_vacuumed,
    create_tables,
    obstruct,
    queued,
    running,
    start_query,
    wait_until_free,
)
from support.wait import wait_until
from support.wire import LoginError

MIB = 1 << 20
# More than the kernel's buffers on both legs can take.
FLOOD_ROWS = 64
FLOOD = f"select repeat('x', {MIB}) from generate_series(1, {FLOOD_ROWS})"


@pytest.fixture
def proxy(db, start_proxy):
    create_tables(db, "shop.slow", "shop.t")
    return start_proxy(db, *WITH_STATUS)


def wait_until_stalled(db, wire):
    sql = f"select wait_event from pg_stat_activity where pid = {wire.pid}"
    wait_until(lambda: db.admin(sql) == [("ClientWrite",)], "the server to be held back")


def assert_others_carry_on(proxy):
    assert_vacuumed(start_query(proxy, "vacuum shop.t"))
    assert proxy.metrics()["ddlgate_inspection_bytes"] < 4 * MIB


def test_a_client_that_stops_reading_holds_back_only_its_own_backend(db, proxy):
    stalled = start_query(proxy, FLOOD)
    stalled.send(messages.query("vacuum shop.t"))
    wait_until_stalled(db, stalled)

    assert_others_carry_on(proxy)

    assert stalled.read_until(count=2).tags == [f"SELECT {FLOOD_ROWS}", "VACUUM"]


def test_a_client_that_stops_reading_and_then_dies_frees_its_backend(db, proxy):
    stalled = proxy.wire(application_name="dbt")
    stalled.query("begin; vacuum shop.t")
    stalled.send(messages.query(FLOOD))
    wait_until_stalled(db, stalled)

    stalled.reset()

    wait_until(lambda: proxy.status()["connections"] == 0, "the connection to end")
    assert db.vacuum_count("shop.t") == 1


def test_a_holder_that_stops_reading_does_not_keep_the_mutex(db, proxy):
    db.sql(
        "create function noisy(int) returns int immutable language plpgsql as $$ begin"
        " if current_setting('application_name') = 'deaf' then"
        f"  for n in 1..{FLOOD_ROWS * 16} loop"
        f"   raise notice '%', repeat('x', {MIB // 16}); end loop;"
        " end if; return $1; end $$;"
        "create index on shop.slow (public.noisy(id))"
    )
    obstacle = obstruct(db, "shop.slow")
    deaf = start_query(proxy, "vacuum analyze shop.slow", application_name="deaf")
    db.wait_until_blocked(deaf.pid)
    waiter = queued(proxy, "vacuum shop.t")

    obstacle.close()

    assert_vacuumed(waiter)
    replies = deaf.read_until()
    assert replies.notices
    assert replies.tags == ["VACUUM"]


def test_a_backend_that_stops_reading_holds_back_only_its_own_client(db, proxy):
    db.sql("create table sink (line text)")
    wire = start_query(proxy, "copy sink from stdin")
    wire.read_until("G")
    row = messages.copy_data(b"x" * 1000 + b"\n")
    os.kill(wire.pid, signal.SIGSTOP)
    try:
        rows = 0
        while select.select([], [wire.socket], [], 0.5)[1]:
            wire.send(row)
            rows += 1
            assert rows * len(row) < FLOOD_ROWS * MIB, "the client is never held back"
        assert_others_carry_on(proxy)
    finally:
        os.kill(wire.pid, signal.SIGCONT)

    assert wire.exchange(messages.COPY_DONE).tags == [f"COPY {rows}"]


@pytest.mark.parametrize("spare", [0, 1], ids=["none_to_accept", "none_for_the_warehouse"])
def test_it_refuses_clearly_when_descriptors_run_out_and_recovers_unaided(db, proxy, spare):
    obstacle = obstruct(db, "shop.slow")
    leaver = proxy.wire()
    holder, waiter = running(db, proxy, "vacuum shop.slow"), queued(proxy, "vacuum shop.t")
    in_use = {int(name) for name in os.listdir(f"/proc/{proxy.pid}/fd")}
    limit = [number for number in range(len(in_use) + 2) if number not in in_use][spare]
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (limit, 1024))

    for _ in range(3):
        with pytest.raises(LoginError, match=r"(?i)too many open files"):
            proxy.wire()

    obstacle.close()
    assert_vacuumed(holder, waiter)
    before = proxy.descriptor_count()
    for wire in (leaver, holder, waiter):
        wire.close()
    wait_until(lambda: proxy.descriptor_count() <= before - 6, "their sockets to close")
    assert_others_carry_on(proxy)
    wait_until_free(proxy)
    assert [e for e in proxy.events(level="error") if "too many open files" in str(e).lower()]


@sandboxed
def test_a_name_that_stops_resolving_fails_only_new_connections_until_it_is_back(request):
    fixture = request.getfixturevalue
    hosts = private_hosts_file(fixture("tmp_path"))
    entry = f"{LOOPBACK} warehouse.test\n"
    hosts.write_text(entry)
    db = fixture("db")
    create_tables(db, "t")
    proxy = fixture("start_proxy")(
        db,
        *("--upstream", f"warehouse.test:{db.port}", "--upstream-sslmode", "disable"),
        *("--lock-url", db.conninfo(host="warehouse.test")),
    )
    established = proxy.wire()

    hosts.write_text("")
    db.admin(
        "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'ddlgate'"
    )

    with pytest.raises(LoginError) as refusal:
        proxy.wire()
    assert refusal.value.fields["C"].startswith("08")
    assert "warehouse.test" in refusal.value.fields["M"]
    assert "does not resolve" in refusal.value.fields["M"]
    assert "warehouse.test" in proxy.wait_for("lock_database_down", level="error")["reason"]
    assert established.query("vacuum t").tags == ["VACUUM"]

    hosts.write_text(entry)

    proxy.wait_for("lock_database_up", count=2)
    assert_vacuumed(start_query(proxy, "vacuum t"))
    assert db.vacuum_count("t") == 2


def test_a_cancel_for_a_backend_that_was_reset_harms_nobody(db, proxy):
    stalled = proxy.wire()
    stalled.send(messages.query("select repeat('x', 1000) from generate_series(1, 200000)"))
    activity = f"select wait_event from pg_stat_activity where pid = {stalled.pid}"
    wait_until(lambda: db.admin(activity) == [("ClientWrite",)], "the result to back up")
    # A backend that ends with input unread resets its connection.
    stalled.send(messages.query("select 1"))
    assert proxy.value("select 1") == 1
    db.admin(f"select pg_terminate_backend({stalled.pid})")
    wait_until(lambda: not db.admin(activity), "the backend to end")

    stalled.cancel()

    assert proxy.value("select 1") == 1
