"""Model locks and VACUUM locks between processes, with a real lock database and no warehouse."""

import json
import subprocess

import pytest

from support.proxy import BINARY, environment
from support.vacuum_setup import advisory_locks, lock_sessions
from support.wait import TIMEOUT, wait_until

SESSION_LIMIT = 64
IDLE_SECONDS = 5


class Replica:
    """tests/support/lock_driver.c. A lock is known by its pid."""

    def __init__(self, lock_db, env):
        self.process = subprocess.Popen(
            [BINARY.parent / "tests/unit/lock_driver", lock_db.conninfo()],
            env=environment(None, env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def wait_until(self, field, pid):
        wait_until(lambda: self.ask("show", pid)[field], f"lock {pid} to be {field}")
        return self.ask("show", pid)

    def hold(self, kind, pid, table, database="sales"):
        self.ask(kind, pid, database, table)
        return self.wait_until("held", pid)

    def queue(self, kind, pid, table, database="sales"):
        self.ask(kind, pid, database, table)
        return self.wait_until("blocked", pid)

    def kill(self):
        self.process.kill()
        self.process.communicate()

    def close(self):
        if self.process.returncode is None:
            self.process.communicate(timeout=TIMEOUT)
            assert self.process.returncode == 0


@pytest.fixture
def start(db, cleanup):
    def start_replica(lock_db=db, env=None):
        replica = Replica(lock_db, env)
        cleanup.callback(replica.close)
        return replica

    return start_replica


both_kinds = pytest.mark.parametrize("kind", ["model", "vacuum"])


@both_kinds
@pytest.mark.parametrize("database", ["sales", "staff"])
def test_a_waiter_learns_of_the_holder_on_another_replica(start, kind, database):
    table = "shop.café_$$_'_*/_" + "long" * 20
    first, second = start(), start()
    assert not first.hold(kind, 1, table)["waited"]

    holder = second.queue(kind, 2, table, database)["holder"]

    same = database == "sales"
    assert holder == {"pid": 1, "table": table, "node": f"model.{table}", "same_database": same}
    assert second.queue(kind, 3, table)["holder"] == holder | {"same_database": True}
    first.ask("release", 1)
    granted = second.wait_until("held", 2)
    assert (granted["waited"], granted["unshared"]) == (True, False)


def test_other_models_and_vacuums_do_not_wait(start):
    first, second = start(), start()
    first.hold("model", 1, "a")
    assert not second.hold("model", 2, "b")["waited"]
    assert not second.hold("vacuum", 3, "a")["waited"]


@both_kinds
def test_a_replicas_death_frees_its_locks(start, kind):
    doomed, survivor = start(), start()
    doomed.hold(kind, 1, "a")
    survivor.queue(kind, 2, "a")
    doomed.kill()
    assert not survivor.wait_until("held", 2)["unshared"]


@both_kinds
def test_a_yielded_lock_lets_another_replica_by_and_then_waits_for_it(start, kind):
    first, second = start(), start()
    first.hold(kind, 1, "a")
    second.queue(kind, 2, "a")
    first.ask("yield", 1)
    second.wait_until("held", 2)
    first.ask("resume", 1)
    assert first.wait_until("blocked", 1)["holder"]["pid"] == 2
    second.ask("release", 2)
    first.wait_until("held", 1)


def test_sessions_are_bounded_reused_and_closed_when_idle(db, start, clock):
    replica = start(env=clock.env)
    for pid in range(1, SESSION_LIMIT + 1):
        assert not replica.hold("model", pid, f"t{pid}")["unshared"]
    sessions = lock_sessions(db)
    assert len(sessions) == SESSION_LIMIT + 1

    replica.queue("model", 100, "one_more")
    assert not replica.hold("vacuum", 101, "t1")["waited"]
    replica.ask("release", 1)
    replica.wait_until("held", 100)
    assert lock_sessions(db) == sessions

    for pid in range(2, SESSION_LIMIT + 1):
        replica.ask("release", pid)
    wait_until(lambda: len(advisory_locks(db)) == 2, "the locks to be released")
    clock.skip(IDLE_SECONDS)
    replica.ask("show", 100)
    wait_until(lambda: lock_sessions(db) == set(advisory_locks(db)), "idle sessions to close")
    assert not replica.hold("model", 2, "t2")["unshared"]


def test_model_locks_leave_room_for_another_replicas_vacuums(start_cluster, start):
    lock_db = start_cluster(settings={"max_connections": 20}).create_database()
    greedy = start(lock_db)
    unshared = [greedy.hold("model", pid, f"t{pid}")["unshared"] for pid in range(1, 25)]
    assert (unshared[0], unshared[-1]) == (False, True)
    assert not start(lock_db).hold("vacuum", 1, "t")["unshared"]


def test_model_locks_go_on_without_the_lock_database_and_then_rejoin(stoppable_db, start):
    replica = start(stoppable_db)
    replica.hold("model", 1, "kept")
    stoppable_db.cluster.stop()

    replica.wait_until("unshared", 1)
    assert replica.hold("model", 2, "new")["unshared"]
    replica.queue("model", 3, "new")

    stoppable_db.cluster.start()
    wait_until(lambda: len(advisory_locks(stoppable_db)) == 2, "both to take their locks")
    assert start(stoppable_db).queue("model", 4, "kept")["holder"]["pid"] == 1


@both_kinds
def test_abandoned_waits_leave_no_session_behind(db, start, kind):
    """PostgreSQL 13 does not notice by itself that a waiting session's client has gone."""
    start().hold(kind, 1, "a")
    before = lock_sessions(db)
    impatient = start()
    for _ in range(10):
        impatient.queue(kind, 2, "a")
        impatient.ask("release", 2)
    wait_until(lambda: not advisory_locks(db, granted=False), "the waits to end")

    impatient.queue(kind, 2, "a")
    impatient.ask("release", 2)
    impatient.close()
    wait_until(lambda: lock_sessions(db) == before, "its sessions to end")
