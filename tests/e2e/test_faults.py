"""Each kind of death at each stage of a connection's life."""

import os
import signal
import socket
from pathlib import Path

import pytest

from support import messages, procfs
from support.balancer import Balancer
from support.vacuum_setup import (
    WITH_STATUS,
    assert_vacuumed,
    create_tables,
    idle_descriptor_count,
    obstruct,
    queued,
    running,
    start_query,
    wait_until_free,
)
from support.vacuums import most_at_once
from support.wait import wait_until

# "acknowledged" is before the COMMIT, and "due" after it, with the VACUUM waiting for the mutex.
STAGES = [
    "login",
    "idle",
    "mid_result",
    "queued",
    "holding",
    "retrying",
    "acknowledged",
    "due",
]
ACKNOWLEDGED = ("acknowledged", "due")
FIRST_ROWS = 100


class Scene:
    """A proxy with a bystander, and a victim that is brought to one stage and kept there."""

    def __init__(self, stage, db, warehouse, link, proxy):
        self.stage, self.db, self.warehouse, self.proxy = stage, db, warehouse, proxy
        self.descriptors = idle_descriptor_count(proxy)
        create_tables(db, "shop.slow", "shop.victim", "shop.next")
        self.obstacle = obstruct(db, "shop.slow")
        self.bystander = proxy.wire()
        self.victim = getattr(self, f"_{stage}")()
        self.victims_link = link.accepted[-1]

    def _login(self):
        wire = self.proxy.open_wire()
        wire.send(messages.startup({"user": "md5_user", "database": self.db.dbname}))
        assert wire.read().kind == "R"
        wire.pid = wait_until(self._authenticating_backend, "the backend to show itself")
        return wire

    def _authenticating_backend(self):
        # It is not in pg_stat_activity yet.
        status = procfs.status(self.bystander.pid)
        for pid in procfs.children(status["PPid"]):
            if procfs.status(pid) and b"authentication" in _title(pid):
                return pid
        return None

    def _idle(self):
        return self.proxy.wire()

    def _mid_result(self):
        """The server has sent some whole rows and part of one, and waits for a lock."""
        self.obstacle.query("select pg_advisory_lock(1)")
        wire = start_query(
            self.proxy,
            f"select repeat('x', 1000), case when n > {FIRST_ROWS} then pg_advisory_lock(1) end"
            f" from generate_series(1, {2 * FIRST_ROWS}) as n",
        )
        self.db.wait_until_blocked(wire.pid)
        wire.read_until("D")
        return wire

    def _queued(self):
        running(self.db, self.proxy, "vacuum shop.slow")
        return queued(self.proxy, "vacuum shop.victim")

    def _holding(self):
        self.obstacle.query("declare victim cursor for table shop.victim; fetch victim")
        return running(self.db, self.proxy, "vacuum shop.victim")

    def _retrying(self):
        running(self.db, self.warehouse, "vacuum shop.slow")
        wire = start_query(self.proxy, "vacuum shop.victim")
        self.proxy.wait_for("vacuum_retry", pid=wire.pid)
        return wire

    def _acknowledged(self):
        wire = self.proxy.wire(application_name="dbt")
        replies = wire.query("begin; insert into shop.victim values (2); vacuum shop.victim")
        assert (replies.errors, replies.status) == ([], "T")
        return wire

    def _due(self):
        running(self.db, self.proxy, "vacuum shop.slow")
        wire = self._acknowledged()
        wire.send(messages.query("commit"))
        self.proxy.wait_for("vacuum_queued", pid=wire.pid)
        return wire

    def assert_bystander_carries_on(self):
        assert self.bystander.query("select 1").tags == ["SELECT 1"]

    def wait_for_victims_backend_to_end(self):
        wait_until(lambda: procfs.is_dead(self.victim.pid), "the victim's backend to end")

    def assert_client_is_told(self, *sqlstates):
        replies = self.victim.read_until_closed()
        # Half a row cannot be followed by an error, so there the closing has to say it.
        if self.stage == "mid_result" and not replies.errors:
            assert not replies.of("C")
            self.proxy.wait_for("connection_failed", pid=self.victim.pid, sqlstate="08006")
        else:
            assert replies.errors[-1]["S"] == "FATAL"
            assert replies.errors[-1]["C"] in sqlstates
        if self.stage in ACKNOWLEDGED:
            self.proxy.wait_for("vacuum_failed", level="error", pid=self.victim.pid)

    def assert_nothing_is_left(self):
        assert_vacuumed(start_query(self.proxy, "vacuum shop.next"))
        wait_until_free(self.proxy)
        assert self.db.value("select count(*) from shop.victim") == 1 + (self.stage == "due")
        self.proxy.close_clients()
        wait_until(lambda: self.proxy.status()["connections"] == 0, "all connections to end")
        wait_until(lambda: self.proxy.descriptor_count() <= self.descriptors, "sockets to close")
        assert self.proxy.metrics()["ddlgate_inspection_bytes"] == 0


def _title(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


@pytest.fixture
def db(stoppable_db):
    return stoppable_db


@pytest.fixture(params=STAGES)
def scene(request, db, start_proxy, cleanup):
    warehouse = request.getfixturevalue("fake_redshift") if request.param == "retrying" else db
    link = cleanup.enter_context(Balancer(warehouse))
    return Scene(request.param, db, warehouse, link, start_proxy(link, *WITH_STATUS))


@pytest.mark.parametrize("death", ["close", "reset", "half_close"])
def test_the_client_dies(scene, death):
    if death == "half_close":
        scene.victim.socket.shutdown(socket.SHUT_WR)
    else:
        getattr(scene.victim, death)()

    scene.assert_bystander_carries_on()
    follower = start_query(scene.proxy, "vacuum shop.next")
    if scene.stage in ("queued", "holding", "due"):
        scene.proxy.wait_for("vacuum_queued", pid=follower.pid)
    scene.obstacle.close()
    assert_vacuumed(follower)
    scene.wait_for_victims_backend_to_end()

    must_run = scene.stage in ("holding", *ACKNOWLEDGED)
    assert scene.db.vacuum_count("shop.victim") == must_run
    assert most_at_once(scene.warehouse.vacuums()) == 1
    if death == "half_close":
        replies = scene.victim.read_until_closed()
        tags = {
            "mid_result": f"SELECT {2 * FIRST_ROWS}",
            "holding": "VACUUM",
            "due": "COMMIT",
        }
        assert replies.tags == ([tags[scene.stage]] if scene.stage in tags else [])
        if scene.stage in ("queued", "retrying"):
            assert replies.errors, "it can still read, and is not told that its VACUUM is off"
    scene.assert_nothing_is_left()


def test_the_backend_is_terminated(scene):
    os.kill(scene.victim.pid, signal.SIGTERM)

    # PostgreSQL says nothing to a client that has not logged in.
    scene.assert_client_is_told("08006" if scene.stage == "login" else "57P01")
    scene.assert_bystander_carries_on()
    scene.obstacle.close()
    scene.assert_nothing_is_left()
    assert scene.db.vacuum_count("shop.victim") == 0
    assert most_at_once(scene.warehouse.vacuums()) == 1


def test_the_warehouse_half_closes(scene):
    scene.victims_link.shutdown(socket.SHUT_WR)

    scene.assert_client_is_told("08006")
    scene.assert_bystander_carries_on()
    scene.obstacle.close()
    scene.wait_for_victims_backend_to_end()
    scene.assert_nothing_is_left()


def test_the_warehouse_is_killed(scene):
    scene.db.cluster.kill()

    scene.assert_client_is_told("08006")
    assert scene.bystander.read_until_closed().sqlstates == ["08006"]
    wait_until_free(scene.proxy)
    scene.db.cluster.start()
    scene.assert_nothing_is_left()
