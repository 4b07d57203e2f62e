"""--lock-url: replicas share one mutex, and carry on when the lock database does not."""

import os
import signal
import time
from itertools import combinations

import pytest

from support.balancer import Balancer
from support.endpoint import LOOPBACK, PASSWORD
from support.postgres import free_port
from support.proxy import run_ddlgate
from support.sandbox import ip, sandboxed
from support.vacuum_setup import (
    WITH_STATUS,
    advisory_locks,
    assert_vacuumed,
    create_tables,
    obstruct,
    queued,
    running,
    start_query,
    wait_until_free,
)
from support.vacuums import most_at_once
from support.wait import wait_until

SECRET = "sesame-4711"


@pytest.fixture
def lock_db(stoppable_db):
    return stoppable_db


def wait_for_lock_waiters(lock_db, count):
    wait_until(lambda: len(advisory_locks(lock_db, granted=False)) == count, f"{count} waiter(s)")


def test_replicas_take_turns_only_with_the_same_lock_database_and_name(
    db, start_proxy, start_replica
):
    create_tables(db, "slow", "t")
    first, second = start_replica(db), start_replica(db)
    obstacle = obstruct(db, "slow")
    holder = running(db, first, "vacuum slow")

    assert_vacuumed(start_query(start_proxy(db), "vacuum t"))
    assert_vacuumed(start_query(start_replica(db, "--cluster-name", "other"), "vacuum t"))
    waiter = queued(second, "vacuum t")

    assert second.events("vacuum_queued")[0]["holder_pid"] == holder.pid
    obstacle.close()
    assert_vacuumed(holder, waiter)
    assert most_at_once([v for v in db.vacuums() if v.pid in (holder.pid, waiter.pid)]) == 1
    wait_until(lambda: not advisory_locks(db), "the locks to be released")


def test_the_advisory_locks_are_those_of_the_first_release(db, start_replica):
    """The test's session takes the locks that a replica of 0.1.0 takes for `vacuum shop.t`."""
    create_tables(db, "shop.t", "shop.u")
    old = db.connect(application_name="ddlgate 4711 shop.t")
    old.execute("select pg_advisory_lock(-2509799693820701740), pg_advisory_lock(1977012875, 0)")
    replica = start_replica(db, "--vacuum-slots", 2)
    waiter = queued(replica, "vacuum shop.t")

    event = replica.wait_for("vacuum_queued")
    assert (event["holder_pid"], event["holder_table"]) == (4711, "shop.t")
    assert_vacuumed(start_query(replica, "vacuum shop.u"))
    old.close()
    assert_vacuumed(waiter)


@pytest.mark.parametrize("slots", [1, 2])
def test_a_busy_replica_does_not_starve_another(db, start_replica, slots):
    tables = [f"busy_{number}" for number in range(10)]
    create_tables(db, "quiet", *tables)
    busy, quiet = (start_replica(db, "--vacuum-slots", slots) for _ in range(2))
    obstacles = [obstruct(db, table) for table in tables]
    wires = [running(db, busy, f"vacuum {table}") for table in tables[:slots]]
    wires += [queued(busy, f"vacuum {table}") for table in tables[slots:]]
    latecomer = queued(quiet, "vacuum quiet")
    if slots == 1:
        wait_for_lock_waiters(db, 1)

    obstacles[0].close()

    assert_vacuumed(latecomer)
    for obstacle in obstacles:
        obstacle.close()
    assert_vacuumed(*wires)
    assert most_at_once(db.vacuums()) == slots


def test_a_cancelled_waiter_leaves_the_lock_databases_queue(db, start_replica):
    create_tables(db, "slow", "t")
    first, second = start_replica(db), start_replica(db)
    obstacle = obstruct(db, "slow")
    holder = running(db, first, "vacuum slow")
    waiter = queued(second, "vacuum t")
    wait_for_lock_waiters(db, 1)

    waiter.cancel()

    assert waiter.read_until().sqlstates == ["57014"]
    wait_for_lock_waiters(db, 0)
    successor = queued(second, "vacuum t")
    obstacle.close()
    assert_vacuumed(holder, successor)
    assert most_at_once(db.vacuums()) == 1
    assert not second.events(level="error")


def test_a_killed_replica_frees_its_lock(db, start_replica):
    create_tables(db, "slow", "t")
    doomed, survivor = start_replica(db), start_replica(db)
    obstruct(db, "slow")
    running(db, doomed, "vacuum slow")
    waiter = queued(survivor, "vacuum t")

    doomed.kill()

    assert_vacuumed(waiter)
    assert db.vacuum_count("t") == 1


@sandboxed
def test_a_replica_cut_off_from_the_network_frees_its_lock(request):
    """The address by which it knows the lock database vanishes, so no FIN or reset is sent."""
    fixture = request.getfixturevalue
    address = "192.0.2.1"
    ip("address", "add", f"{address}/32", "dev", "lo")
    server = fixture("start_cluster")(settings={"listen_addresses": f"{LOOPBACK}, {address}"})
    db = server.create_database()
    create_tables(db, "slow", "t")
    cut_off, survivor = (
        fixture("start_proxy")(db, "--lock-url", db.conninfo(host=host))
        for host in (address, LOOPBACK)
    )
    obstacle = obstruct(db, "slow")
    holder = running(db, cut_off, "vacuum slow")
    waiter = queued(survivor, "vacuum t")

    ip("address", "del", f"{address}/32", "dev", "lo")
    cut_at = time.time()

    assert_vacuumed(waiter)
    freed_after = db.vacuums()[-1].started - cut_at
    # The kernel's timers, which load hardly moves, count 15 s from the last packet.
    assert 5 < freed_after < 20
    assert not survivor.events(level="error")
    cut_off.wait_for("lock_database_down", level="error")
    obstacle.close()
    assert_vacuumed(holder)
    ip("address", "add", f"{address}/32", "dev", "lo")
    cut_off.wait_for("lock_database_up", count=2)


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_without_the_lock_database_each_replica_keeps_its_own_order_and_then_rejoins(
    db, lock_db, start_replica, ending
):
    create_tables(db, "slow", "t")
    first, second = (start_replica(db, lock_db=lock_db) for _ in range(2))
    obstacle = obstruct(db, "slow")
    holder = running(db, first, "vacuum slow")
    remote = queued(second, "vacuum t")

    getattr(lock_db.cluster, ending)()

    assert_vacuumed(remote)
    for replica in (first, second):
        replica.wait_for("lock_database_down", level="error")
        assert replica.status()["lock_database"] == "down"
    local = queued(first, "vacuum t")

    lock_db.cluster.start()

    second.wait_for("lock_database_up", count=2)
    wait_until(lambda: advisory_locks(lock_db), "the running VACUUM to take its lock again")
    rejoined = queued(second, "vacuum t")
    obstacle.close()
    assert_vacuumed(holder, local, rejoined)
    assert most_at_once([vacuum for vacuum in db.vacuums() if vacuum.pid != remote.pid]) == 1


def test_without_the_lock_database_the_warehouses_refusal_is_retried(
    db, fake_redshift, start_proxy
):
    create_tables(db, "slow", "t")
    url = f"postgresql://dbt:{SECRET}@{LOOPBACK}:{free_port()}/locks"
    first, second = (start_proxy(fake_redshift, "--lock-url", url, *WITH_STATUS) for _ in range(2))
    obstacle = obstruct(db, "slow")
    holder = running(db, first, "vacuum slow")

    waiter = start_query(second, "vacuum t")

    second.wait_for("vacuum_retry")
    obstacle.close()
    assert_vacuumed(holder, waiter)
    assert fake_redshift.refusals("collision")
    second.wait_for("lock_database_down", level="error")
    assert SECRET not in second.log() + second.get("/status").text + second.get("/metrics").text


def test_a_holder_whose_lock_session_is_ended_logs_an_error_and_locks_again(db, start_replica):
    create_tables(db, "slow")
    replica = start_replica(db)
    obstacle = obstruct(db, "slow")
    running(db, replica, "vacuum slow")
    [session] = advisory_locks(db)

    db.admin(f"select pg_terminate_backend({session})")

    wait_until(lambda: set(advisory_locks(db)) - {session}, "a new session to take the lock")
    obstacle.close()
    replica.wait_for("lock_lost", level="error")


def test_a_lock_session_that_falls_silent_does_not_hold_up_vacuums(db, start_replica):
    create_tables(db, "t")
    replica = start_replica(db)
    [(session,)] = db.admin(
        "select pid from pg_stat_activity"
        " where datname = current_database() and application_name = 'ddlgate'"
    )
    # Its kernel still acknowledges everything, so TCP notices nothing.
    os.kill(session, signal.SIGSTOP)
    try:
        assert_vacuumed(start_query(replica, "vacuum t"))
    finally:
        os.kill(session, signal.SIGCONT)
    replica.wait_for("lock_database_down", level="error")
    replica.wait_for("lock_database_up", count=2)


def test_it_reconnects_at_once_and_then_backs_off(db, lock_db, start_replica, cleanup):
    link = cleanup.enter_context(Balancer(lock_db))
    start_replica(db, lock_db=link, sslmode="disable")
    lock_db.cluster.stop()

    def time_of_attempt(number):
        wait_until(lambda: len(link.accepted) > number, f"attempt {number}")
        return time.monotonic()

    # The pauses double from at least 0.1 s, and load can only lengthen them.
    first, fifth = time_of_attempt(1), time_of_attempt(5)
    assert fifth - first > 0.7


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://scram_user:{secret}@{address}/{dbname}",
        "postgresql://dbt:{secret}@{address}/no_such_database",
        "postgresql://dbt:{secret}@{address}/{dbname}?no_such_option=1",
        "postgresql://dbt:{secret}%zz@{address}/{dbname}",
        "postgresql://dbt:{secret}@[::1/{dbname}",
        "host=127.0.0.1 port={port} password='{secret}",
        "host=127.0.0.1 port={port} password=two {secret}",
        "host=127.0.0.1 port={port} password={secret} sslmode=sometimes",
        "host=127.0.0.1 port=99999 password={secret}",
    ],
)
def test_a_url_that_cannot_work_stops_it_at_start_and_is_not_shown(db, url):
    url = url.format(secret=SECRET, address=db.address, port=db.port, dbname=db.dbname)
    result = run_ddlgate(
        "--upstream", db.address, "--listen", f"{LOOPBACK}:0", "--lock-url", url, timeout=15
    )
    assert result.returncode != 0
    assert "--lock-url" in result.stderr
    assert SECRET not in result.stdout + result.stderr


def test_a_working_urls_password_is_not_shown(db, start_replica):
    replica = start_replica(db, "--log-sql", "all", user="scram_user")
    create_tables(db, "t")
    assert_vacuumed(start_query(replica, "vacuum t"))
    assert PASSWORD not in replica.log() + replica.get("/status").text


def test_two_dbt_runs_through_three_replicas_outlive_a_replica_and_the_lock_database(
    adapter, warehouse, db, lock_db, start_replica, dbt_models, cleanup
):
    """Each model vacuums a table that the test obstructs, and so lets finish one at a time."""
    teams = [[f"{team}{number}" for number in range(8)] for team in "ab"]
    tables = {name: f"shop.old_{name}" for team in teams for name in team}
    create_tables(db, *tables.values())
    obstacles = {table: obstruct(db, table) for table in tables.values()}
    replicas = [start_replica(warehouse, lock_db=lock_db) for _ in range(3)]
    balancer = cleanup.enter_context(Balancer(*replicas))

    def obstructed_vacuum():
        return wait_until(lambda: [v for v in warehouse.vacuums() if v.table in obstacles])[0]

    def let_finish(count):
        for _ in range(count):
            obstacles.pop(obstructed_vacuum().table).close()

    def locks(kind, *of):
        return [lock for replica in of for lock in replica.status()[kind]]

    def wait_for_all_six_threads():
        wait_until(lambda: len(locks("waiters", *replicas)) == 5, "5 waiters", timeout=120)

    runs = [
        dbt_models(**{name: {"post_hook": f"vacuum {tables[name]}"} for name in team}).start(
            balancer, "run", adapter=adapter, threads=3
        )
        for team in teams
    ]
    wait_for_all_six_threads()
    let_finish(2)

    # The holder's replica is killed, and the server goes on with its VACUUM.
    orphan = obstructed_vacuum()
    wait_for_all_six_threads()
    [doomed] = [replica for replica in replicas if locks("holders", replica)]
    caught = {t["node"].split(".")[-1] for k in ("holders", "waiters") for t in locks(k, doomed)}
    doomed.kill()
    replicas.remove(doomed)
    obstacles.pop(orphan.table).close()
    let_finish(2)

    outage_began = time.time()
    lock_db.cluster.stop()
    for replica in replicas:
        replica.wait_for("lock_database_down", level="error")
    let_finish(1)
    lock_db.cluster.start()
    for replica in replicas:
        replica.wait_for("lock_database_up", count=2)
    let_through = {lock["pid"] for lock in locks("holders", *replicas)}
    outage_ended = time.time()
    for obstacle in obstacles.values():
        obstacle.close()
    errors = {name: text for run in runs for name, text in run.wait(check=False).errors.items()}

    assert errors.keys() == caught, errors
    succeeded = tables.keys() - errors.keys()
    assert {n: db.vacuum_count(tables[n]) for n in succeeded} == dict.fromkeys(succeeded, 1)
    assert not [e for r in replicas for e in r.events("vacuum_failed")]
    for replica in replicas:
        wait_until_free(replica)
    wait_until(lambda: not advisory_locks(lock_db), "the locks to be released")

    def is_excused(earlier, later):
        in_outage = outage_began <= later.started <= outage_ended
        return earlier.pid == orphan.pid or in_outage or {earlier.pid, later.pid} & let_through

    vacuums = warehouse.vacuums()
    overlaps = [pair for pair in combinations(vacuums, 2) if most_at_once(pair) > 1]
    assert [pair for pair in overlaps if not is_excused(*pair)] == []
    assert len([v for v in vacuums if v.started > outage_ended and v.pid not in let_through]) >= 2
