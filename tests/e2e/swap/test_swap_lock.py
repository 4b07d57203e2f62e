"""Nobody queues for long behind a swap that is itself waiting, and the swap still gets in."""

import threading

import pytest

from support import messages
from support.comparison import succeed
from support.losses import losses
from support.rebuild import (
    OLD,
    build,
    drop_backup,
    reading,
    rebuild,
    start_commit,
    try_to_read,
    up_to_commit,
)
from support.swap import AS_DBT
from support.vacuum_setup import WITH_STATUS
from support.wait import wait_until

KINDS = ["table", "view", "materialized view"]


@pytest.fixture
def proxy(start_proxy, db):
    return start_proxy(db, *WITH_STATUS)


def create(db, kind="table"):
    db.sql(OLD.replace("table", kind))


@pytest.mark.parametrize("kind", KINDS)
def test_a_reader_queues_behind_a_waiting_swap_directly_and_not_through_the_proxy(db, proxy, kind):
    create(db, kind)
    report = reading(db, application_name="monthly report")
    with db.wire() as direct:
        direct.send(messages.query(";".join(["begin", *build(kind=kind)])))
        db.wait_until_blocked(direct.pid)
        assert try_to_read(db, patience="50ms").sqlstates == ["55P03"]
        direct.cancel()

    swap = start_commit(proxy, kind=kind)
    waiting = proxy.wait_for("swap_waiting")
    assert try_to_read(db).rows == [(b"1", b"old")]
    [shown] = proxy.status()["swaps_waiting"]
    report.close()

    assert swap.read_until().tags == ["COMMIT"]
    [blocker] = waiting["blockers"]
    assert (waiting["table"], shown["table"], waiting["node"]) == ("s.x", "s.x", "model.shop.x")
    assert (blocker["pid"], blocker["role"]) == (report.pid, "dbt")
    assert (blocker["application"], blocker["age_ms"] > 0) == ("monthly report", True)
    finished = proxy.wait_for("swap_finished")
    assert finished["waited_ms"] >= 100
    assert finished["locked_ms"] >= 0
    assert proxy.status()["swaps_waiting"] == []
    assert proxy.metrics()["ddlgate_swap_wait_seconds_count"] == 1


def test_a_wait_behind_an_exclusive_lock_is_logged_while_the_indexes_are_listed(db, proxy):
    db.sql(f"{OLD}; create index i on s.x (a)")
    holder, wire = db.wire(), proxy.wire(**AS_DBT)
    succeed(holder, "begin", "lock s.x")

    wire.send(messages.query(";".join(["begin", *build(), "commit", drop_backup()])))

    waiting = proxy.wait_for("swap_waiting")
    assert (waiting["table"], waiting["blockers"][0]["pid"]) == ("s.x", holder.pid)
    holder.close()
    assert wire.read_until().errors == []
    assert [name for _, _, name in losses(proxy)] == ["s.i"]


def test_the_time_to_note_the_views_is_not_reported_as_a_wait(db, proxy):
    db.sql(f"{OLD}; create view s.v as table s.x")

    rebuild(proxy)

    assert proxy.wait_for("swap_finished")["waited_ms"] == 0


def test_another_roles_blocker_shows_only_what_the_role_may_see(db, proxy):
    create(db)
    report = reading(db, user="postgres")

    start_commit(proxy)

    [blocker] = proxy.wait_for("swap_waiting")["blockers"]
    assert (blocker["pid"], "age_ms" in blocker) == (report.pid, False)


def test_nobody_queues_behind_the_drop_of_a_backup(db, proxy, send):
    db.sql("create schema s")
    db.admin("create table s.source (a int primary key); grant all on s.source to public")
    db.sql("create table s.x__dbt_backup (a int references s.source)")
    report = reading(db, "s.source")
    with db.wire() as direct:
        direct.send(messages.query(drop_backup()))
        db.wait_until_blocked(direct.pid)
        assert try_to_read(db, "s.source", patience="50ms").sqlstates == ["55P03"]
        direct.cancel()

    wire = proxy.wire(**AS_DBT)
    wire.send(messages.query(drop_backup()))
    assert proxy.wait_for("swap_waiting")["blockers"][0]["pid"] == report.pid
    assert try_to_read(db, "s.source").errors == []
    report.close()

    assert wire.read_until().tags == ["DROP TABLE"]
    assert send(wire, "table s.x__dbt_backup").sqlstates == ["42P01"]


def test_the_swap_gets_in_under_readers_that_always_overlap(db, proxy, background):
    create(db)
    done = threading.Event()

    def read_for_ever(seconds):
        with db.connect() as connection:
            while not done.is_set():
                connection.execute(f"select pg_sleep({seconds}) from s.x")

    readers = [background(read_for_ever, seconds) for seconds in (0.3, 0.37, 0.43, 0.5)]
    sleepers = "select count(*) from pg_stat_activity where wait_event = 'PgSleep'"
    wait_until(lambda: db.value(sleepers) == len(readers), "the readers to start")
    try:
        rebuild(proxy)
    finally:
        done.set()

    assert [reader.result() for reader in readers] == [None] * len(readers)
    assert db.value("select b from s.x") == "new"


@pytest.mark.parametrize("index", ["", "; create index on s.x (a)"], ids=["bare", "indexed"])
def test_autovacuum_gives_way(start_cluster, create_db, start_proxy, index):
    settings = {"autovacuum": "on", "autovacuum_naptime": 1, "deadlock_timeout": "200ms"}
    db = create_db(start_cluster(settings=settings))
    slow = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    db.sql(f"create schema s; create table s.x (a int, b text) with ({slow}){index}")
    db.sql("insert into s.x select generate_series(1, 200000); update s.x set a = 0")
    working = "select pid from pg_stat_activity where query like 'autovacuum:%s.x%'"
    wait_until(lambda: db.admin(working), "autovacuum to start")

    rebuild(start_proxy(db))

    assert "canceling autovacuum task" in db.cluster.log()


@pytest.fixture
def quick_deadlocks(db):
    db.admin(f"alter database {db.dbname} set deadlock_timeout = '200ms'")


def test_a_deadlock_with_another_transaction_is_found(db, proxy, quick_deadlocks):
    db.sql(f"{OLD}; create table s.other ()")
    rival = reading(db)
    wire = proxy.wire(**AS_DBT)
    succeed(wire, "begin", "lock s.other", *build())
    wire.send(messages.query("commit"))
    proxy.wait_for("swap_waiting")

    rival.send(messages.query("table s.other; rollback"))

    assert wire.read_until().sqlstates + rival.read_until().sqlstates == ["40P01"]


def test_a_deadlock_of_two_swaps_is_found(db, proxy, quick_deadlocks):
    db.sql(f"{OLD}; create table s.y as table s.x")
    wires = [
        up_to_commit(proxy, name=name, query=f"table s.{other}") for name, other in ("xy", "yx")
    ]

    for wire in wires:
        wire.send(messages.query("commit"))

    assert sorted(wire.read_until().sqlstates for wire in wires) == [[], ["40P01"]]


@pytest.mark.parametrize(
    ("setting", "sqlstate"), [("lock_timeout", "55P03"), ("statement_timeout", "57014")]
)
def test_the_users_timeouts_end_the_wait(db, proxy, send, setting, sqlstate):
    create(db)
    reading(db)
    with db.wire(**{setting: "300"}) as direct:
        [expected] = direct.query(build()[1]).errors
    wire = up_to_commit(proxy, send=send, parameters={setting: "1000"})

    replies = send(wire, "commit")

    assert (replies.errors, replies.tags, replies.status) == ([expected], [], "I")
    assert expected["C"] == sqlstate
    assert succeed(wire, "select b from s.x", f"show {setting}").rows == [(b"old",), (b"1s",)]
    assert proxy.status()["swaps_waiting"] == []


def test_a_cancel_ends_the_wait(db, proxy):
    create(db)
    reading(db)
    wire = start_commit(proxy)
    proxy.wait_for("swap_waiting")

    wire.cancel()

    replies = wire.read_until()
    assert (replies.sqlstates, replies.status) == (["57014"], "I")
    assert db.value("select to_regclass('s.x__dbt_tmp')") is None


def test_terminating_the_backend_ends_the_wait(db, proxy):
    create(db)
    report = reading(db)
    wire = start_commit(proxy)
    proxy.wait_for("swap_waiting")

    db.sql("select pg_terminate_backend(%s)", [wire.pid])

    assert wire.read_until_closed().sqlstates == ["57P01"]
    assert succeed(report, "select b from s.x").rows == [(b"old",)]
    wait_until(lambda: proxy.status()["swaps_waiting"] == [], "the wait to be forgotten")


def test_without_the_rule_the_swap_queues(db, start_proxy):
    create(db)
    reading(db)

    wire = start_commit(start_proxy(db, "--disable", "swap-lock"))

    db.wait_until_blocked(wire.pid)
    assert try_to_read(db, patience="300ms").sqlstates == ["55P03"]
