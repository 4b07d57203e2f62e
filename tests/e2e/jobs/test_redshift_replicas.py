"""Processes that share a lock database learn of each other's builds. Redshift is the stand-in."""

import pytest

from support.jobs import Build, wait_until_unlocked
from support.wait import TIMEOUT, wait_until

# The stand-in keeps a transaction's snapshot, as Redshift does, only when it is told to.
PRE_HOOK = ["begin isolation level repeatable read", "select 'pre-hook'"]
RECORDS = "select oid, encode(lo_get(oid), 'escape') from pg_largeobject_metadata order by oid"


@pytest.fixture
def db(db):
    db.sql("create view missing as select 1 as id except table shop.orders")
    db.sql("create sequence runs; create table shop.other (id int)")
    return db


@pytest.fixture
def lock_db(create_db):
    return create_db()


@pytest.fixture
def start(start_proxy, fake_redshift, lock_db):
    def start_replica(*options, lock_db=lock_db):
        return start_proxy(fake_redshift, "--lock-url", lock_db.conninfo(), *options)

    return start_replica


def take_rows(db):
    return db.sql("delete from shop.orders returning id")


def end_sessions(lock_db):
    others = "from pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()"
    for pid, _ in lock_db.admin(f"select pid, pg_terminate_backend(pid) {others}"):
        lock_db.wait_until_ended(pid)


def recorded_time(lock_db):
    [(_, text)] = lock_db.admin(RECORDS)
    return int(text.split()[1])


@pytest.fixture(params=["stays", "exits", "loses its sessions", "is killed"])
def build_elsewhere(request, lock_db):
    """Builds the model through a replica, which then meets its fate."""

    def build(replica):
        first = Build(replica)
        # Under autocommit the rows are there, and the lock is held until the COMMIT.
        assert first.stage() + first.append() == []
        if request.param == "is killed":
            replica.kill()
        else:
            assert first.run("COMMIT") == []
        wait_until_unlocked(lock_db)
        if request.param == "exits":
            replica.close_clients()
            replica.stop()
        elif request.param == "loses its sessions":
            end_sessions(lock_db)

    return build


def test_rows_are_staged_again_after_another_replicas_build(
    db, fake_redshift, start_proxy, start, build_elsewhere
):
    def overlap(first, second):
        late = Build(second)
        assert late.stage("table missing") == []
        build_elsewhere(first)
        assert late.complete() == []
        return take_rows(db)

    assert overlap(start_proxy(fake_redshift), start_proxy(fake_redshift)) == [(1,), (1,)]
    assert overlap(start(), start()) == [(1,)]


def test_a_snapshot_from_before_another_replicas_build_is_refused(
    db, fake_redshift, start_proxy, start, build_elsewhere
):
    def overlap(first, second):
        late = Build(second)
        assert late.run(*PRE_HOOK) == []
        build_elsewhere(first)
        return late.stage() or late.complete(), take_rows(db)

    assert overlap(start_proxy(fake_redshift), start_proxy(fake_redshift)) == ([], [(1,), (1,)])
    assert overlap(start(), start()) == (["40001"], [(1,)])


def test_rows_are_as_old_as_the_snapshot_that_staged_them(db, lock_db, fake_redshift, start):
    def overlap(first, second):
        with second.connect_redshift(application_name="dbt") as connection:
            late, cursor = Build(second), connection.cursor()
            cursor.execute(PRE_HOOK[0])
            cursor.execute("select pg_backend_pid()")
            assert Build(first).increment() == []
            wait_until_unlocked(lock_db)
            cursor.execute(f"create temporary table {late.staging} as table missing")
            cursor.execute(f"insert into {late.this} (select * from {late.staging})")
            cursor.execute("commit")
        return take_rows(db)

    assert overlap(fake_redshift, fake_redshift) == [(1,), (1,)]
    assert overlap(start(), start()) == [(1,)]


def test_a_job_that_overlaps_with_nobody_runs_once(db, lock_db, start):
    assert Build(start()).increment() == []
    replica, other, elsewhere = start(), start(), start("--cluster-name", "elsewhere")
    late = Build(replica)
    assert late.run(*PRE_HOOK) + late.stage("select nextval('runs')") == []
    assert Build(other, "other").increment() + Build(elsewhere).increment() == []
    end_sessions(lock_db)
    assert late.complete() == []

    for build in [Build(replica) for _ in range(10)]:
        assert build.run(*PRE_HOOK) + build.stage("select nextval('runs')") + build.complete() == []
    assert db.value("select last_value from runs") == 11


def test_a_long_build_renews_its_record_and_a_killed_one_soon_stops_counting(db, lock_db, start):
    killed, waiting = start(), start("--build-wait-limit", "200ms")
    assert Build(killed).stage() == []
    first = recorded_time(lock_db)
    wait_until(lambda: recorded_time(lock_db) > first, "a renewal")
    waiter = Build(waiting)
    assert waiter.stage() == ["55P03"]
    assert int(waiter.errors[0]["M"].split()[-2]) >= 1  # The age still counts from the grant.

    killed.kill()
    clock = "select 1000 * extract(epoch from now())"
    wait_until(lambda: lock_db.value(clock) > recorded_time(lock_db) + 500, "the lease to end")
    later = Build(waiting)
    assert later.run(*PRE_HOOK) + later.stage() + later.complete() == []


def test_a_build_that_ends_during_a_renewal_is_recorded(lock_db, start):
    build = Build(start())
    assert build.stage() + build.append() == []
    holders = "from pg_stat_activity where datname = current_database() and query ~ '^-- '"
    [(pid,)] = lock_db.admin(f"select pid {holders}")
    with lock_db.connect() as blocker, blocker.transaction(force_rollback=True):
        blocker.execute("select lo_put(oid, 0, 'ddlgate 0 ') from pg_largeobject_metadata")
        lock_db.wait_until_blocked()
        assert build.run("COMMIT", "select 1") == []
    wait_until_unlocked(lock_db)
    assert recorded_time(lock_db) <= lock_db.value("select 1000 * extract(epoch from now())") + 1
    assert lock_db.admin("select 1 from pg_stat_activity where pid = %s", [pid])


@pytest.mark.parametrize("returns", [True, False])
def test_an_outage_leaves_no_rows_doubled(db, start_cluster, start, returns):
    cluster = start_cluster()
    lock_db = cluster.create_database()
    first, second = start(lock_db=lock_db), start(lock_db=lock_db)
    staged, hooked = Build(second), Build(second, "other")
    assert staged.stage("table missing") + hooked.run(*PRE_HOOK) == []
    cluster.stop()
    second.wait_for("lock_database_down")

    for name in ("orders", "other"):
        alone = Build(first, name)
        assert alone.run(*PRE_HOOK) + alone.stage() + alone.complete() == []
    if returns:
        cluster.start()
        second.wait_for("lock_database_up", count=2)
    assert staged.complete() == []
    assert hooked.stage() == ["40001"]
    assert "may have built shop.other" in hooked.errors[0]["M"]
    assert db.sql("table shop.orders union all table shop.other") == [(1,), (1,)]


def test_a_read_only_lock_database_still_shares_the_locks(db, lock_db, start, background):
    lock_db.admin(f"alter database {lock_db.dbname} set default_transaction_read_only = on")
    first, second = start(), start()
    holder, hooked, staged = Build(first), Build(second), Build(second)
    assert holder.run(*PRE_HOOK) + holder.stage() + holder.append() == []
    assert "read-only" in first.wait_for("build_not_recorded")["reason"]

    assert hooked.run(*PRE_HOOK) == []
    waiter = background(hooked.stage)
    second.wait_for("model_waiting")
    assert holder.run("COMMIT") + waiter.result(TIMEOUT) + hooked.run("ROLLBACK") == ["40001"]

    assert take_rows(db) == [(1,)]
    assert staged.stage("table missing") + Build(first).increment() == []
    wait_until_unlocked(lock_db)
    assert staged.complete() == []
    assert take_rows(db) == [(1,)]


def test_only_expired_records_are_removed(lock_db, start):
    now = lock_db.value("select (1000 * extract(epoch from now()))::bigint")
    texts = ["ddlgate 1 ab ", "a photo", f"ddlgate {now} ab "]
    for place, text in enumerate(texts):
        lock_db.sql(f"select lo_from_bytea({2**32 - 3 + place}, '{text}')")
    assert Build(start()).increment() == []
    assert [text for _, text in lock_db.admin(RECORDS)][1:] == texts[1:]


def test_another_programs_large_object_is_left_alone(lock_db, start):
    replica = start()
    assert Build(replica).increment() == []
    wait_until_unlocked(lock_db)
    [(oid, _)] = lock_db.admin(RECORDS)
    lock_db.sql(f"select lo_unlink({oid}), lo_from_bytea({oid}, 'a photo')")

    assert Build(replica).increment() == []
    wait_until_unlocked(lock_db)
    assert "another program" in replica.wait_for("build_not_recorded")["reason"]
    assert lock_db.admin(RECORDS) == [(oid, "a photo")]


def test_replicas_with_different_roles_share_a_record(
    db, lock_db, start_proxy, fake_redshift, start
):
    role = f"{lock_db.dbname}_locks"
    lock_db.admin(f"create role {role} login password 'secret'")
    url = f"{lock_db.conninfo()} user={role} password=secret"
    replicas = [start(), start_proxy(fake_redshift, "--lock-url", url)]

    for first, second in (replicas, reversed(replicas)):
        late = Build(second)
        assert late.run(*PRE_HOOK) + Build(first).increment() == []
        assert late.stage() + late.run("ROLLBACK") == ["40001"]
        wait_until_unlocked(lock_db)
    assert [replica.events("build_not_recorded") for replica in replicas] == [[], []]


def test_a_record_that_is_removed_as_by_vacuumlo_is_made_anew(lock_db, start):
    replica = start()
    build = Build(replica)
    assert build.stage() == []
    assert lock_db.admin("select lo_unlink(oid) from pg_largeobject_metadata") == [(1,)]
    assert build.complete() == []
    wait_until_unlocked(lock_db)

    later = Build(replica)
    assert later.run(*PRE_HOOK) + later.stage() + later.complete() == []
    assert recorded_time(lock_db) > 0
