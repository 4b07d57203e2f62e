"""A VACUUM that waits for a lock does so outside the mutex, and otherwise as it would directly."""

import os
import signal

import pytest

from support import messages
from support.comparison import succeed
from support.database import SUPERUSER
from support.launch import Launch
from support.pgbouncer import transaction_pooler
from support.swap import AS_DBT
from support.vacuum_setup import (
    WITH_STATUS,
    assert_vacuumed,
    create_tables,
    obstruct,
    running,
    start_query,
    wait_until_free,
)
from support.wait import wait_until

SETUP = """
    create table mine (a int primary key, b text);
    create materialized view summary as select 1 a;
    create table parent (a int) partition by list (a);
    create table child partition of parent default"""
SETTINGS = "select current_setting('lock_timeout'), current_setting('client_min_messages')"


@pytest.fixture
def other(create_db):
    """Another database, whose VACUUMs share the mutex."""
    other = create_db()
    other.sql("create table theirs ()")
    return other


@pytest.fixture
def proxy(start_proxy, db):
    db.sql(SETUP)
    return start_proxy(db, *WITH_STATUS)


@pytest.fixture(params=["directly", "proxied"])
def endpoint(request, db, proxy):
    return db if request.param == "directly" else proxy


def hold(db, sql):
    wire = db.wire()
    succeed(wire, "begin", sql)
    return wire


def wait_until_waiting(db, wire):
    """Until its backend waits for a lock, or watches one that its role cannot queue for."""
    waiting = "select wait_event_type in ('Lock', 'Timeout') from pg_stat_activity where pid = %s"
    wait_until(lambda: db.value(waiting, [wire.pid], user=SUPERUSER), "the VACUUM to wait")


@pytest.mark.parametrize(
    ("obstacle", "vacuum"),
    [
        ("analyze mine", "vacuum mine"),
        ("analyze mine", "vacuum (analyze) summary, mine (a)"),
        ("analyze mine", "vacuum"),
        ("table mine", "vacuum full mine"),
        ("refresh materialized view summary", "vacuum summary"),
        ("table summary", "vacuum (full) summary"),
        ("analyze child", "vacuum parent"),
        ("alter index mine_pkey set tablespace pg_default", "vacuum mine"),
    ],
    ids=[
        "table",
        "second table",
        "database",
        "full",
        "matview",
        "full matview",
        "partition",
        "index",
    ],
)
def test_other_vacuums_pass_one_that_waits_for_a_lock(
    db, other, endpoint, send, background, obstacle, vacuum
):
    holder = hold(db, obstacle)
    wire = endpoint.wire()
    before = wire.query(SETTINGS).rows
    blocked = background(send, wire, vacuum)
    wait_until_waiting(db, wire)

    for _ in range(2):
        succeed(endpoint.wire(database=other.dbname), "vacuum theirs")
    assert not blocked.done()

    holder.close()
    assert (blocked.result().errors, blocked.result().tags) == ([], ["VACUUM"])
    assert wire.query(SETTINGS).rows == before


def test_a_lock_that_is_taken_once_the_vacuum_runs_frees_the_mutex_too(db, other, endpoint):
    create_tables(db, "first")
    with obstruct(db, "first"):
        wire = running(db, endpoint, "vacuum first, mine")
        holder = hold(db, "analyze mine")

    succeed(endpoint.wire(database=other.dbname), "vacuum theirs")
    holder.close()
    assert_vacuumed(wire)


def test_an_advisory_lock_in_the_chain_makes_no_deadlock(db, endpoint):
    last = endpoint.wire()
    succeed(last, "select pg_advisory_lock(1)")
    middle = hold(db, "analyze mine")
    middle.send(messages.query("select pg_advisory_lock(1); commit"))
    first = start_query(endpoint, "vacuum mine")
    db.wait_until_blocked(first.pid)

    succeed(last, "vacuum summary", "select pg_advisory_unlock(1)")

    assert_vacuumed(first)


@pytest.mark.parametrize(
    ("setting", "sqlstate"),
    [
        ("lock_timeout = 10", "55P03"),
        ("lock_timeout = 300", "55P03"),
        ("lock_timeout = 1200", "55P03"),
        ("statement_timeout = 300", "57014"),
        ("statement_timeout = 1200", "57014"),
    ],
)
def test_the_users_timeouts_end_the_wait_as_they_do_directly(db, proxy, send, setting, sqlstate):
    def attempt(wire):
        succeed(wire, f"set {setting}")
        replies = send(wire, "vacuum mine")
        [error] = replies.errors
        return replies.kinds, error["C"], error["M"], "W" in error, wire.query(SETTINGS).rows

    with db.locked("mine"):
        direct = attempt(db.wire())
        assert direct[1] == sqlstate
        assert attempt(proxy.wire()) == direct


def test_a_cancel_ends_the_wait(db, endpoint):
    with db.locked("mine"):
        wire = start_query(endpoint, "vacuum mine")
        db.wait_until_blocked(wire.pid)
        wire.cancel()
        assert wire.read_until().sqlstates == ["57014"]
    succeed(wire, "vacuum mine")


def test_the_wait_for_a_table_counts_as_waiting(db, start_proxy):
    db.sql(SETUP)
    proxy = start_proxy(db, "--vacuum-wait-limit", "1s")
    with db.locked("mine"):
        [error] = proxy.wire().query("vacuum mine").errors

    assert error["C"] == "55P03"
    assert "(--vacuum-wait-limit) of waiting for a lock on its table" in error["M"]
    assert proxy.wait_for("vacuum_cancelled")["waited_ms"] >= 900


def test_autovacuum_gives_way(start_cluster, start_proxy):
    db = start_cluster(settings={"autovacuum": "on", "autovacuum_naptime": 1}).create_database()
    db.admin(f"alter database {db.dbname} set deadlock_timeout = '400ms'")
    workers = "select pid from pg_stat_activity where query like 'autovacuum: %public.slow'"
    db.sql("""
        create table slow (a int) with (autovacuum_vacuum_cost_delay = 100,
            autovacuum_vacuum_cost_limit = 1, autovacuum_freeze_table_age = 100000000);
        insert into slow select generate_series(1, 100000); delete from slow where a % 2 = 0""")
    wait_until(lambda: db.admin(workers), "autovacuum to start")

    succeed(start_proxy(db).wire(), "vacuum slow")

    assert "canceling autovacuum task" in db.cluster.log()


def test_behind_a_pooler_it_waits_outside_and_no_setting_is_left(
    db, cleanup, start_proxy, send, background
):
    db.sql(SETUP)
    pooler = cleanup.enter_context(transaction_pooler(db, size=3))
    proxy = start_proxy(pooler)

    def settings_of_every_backend():
        wires = [pooler.wire() for _ in range(3)]
        rows = [wire.query(f"begin; {SETTINGS}").rows for wire in wires]
        for wire in wires:
            wire.query("commit")
        return rows

    before = settings_of_every_backend()
    with db.locked("mine"):
        blocked = background(send, proxy.wire(), "vacuum mine")
        db.wait_until_blocked()
        succeed(proxy.wire(**AS_DBT), "begin", "vacuum public.summary", "commit", send=send)

    assert blocked.result().tags == ["VACUUM"]
    assert settings_of_every_backend() == before
    assert db.vacuum_count("summary") == 1


def test_a_deferred_vacuum_does_not_wait_on_its_own_prepared_transaction(
    start_cluster, start_proxy, send
):
    db = start_cluster(settings={"max_prepared_transactions": 1}).create_database()
    create_tables(db, "shop.t")
    proxy = start_proxy(db, *WITH_STATUS)
    with proxy.wire(**AS_DBT) as wire:
        texts = ["begin", "analyze shop.t", "vacuum shop.t", "prepare transaction 'p'"]
        succeed(wire, *texts, "commit prepared 'p'", send=send)

    wait_until_free(proxy)
    assert db.vacuum_count("shop.t") == 1


@pytest.mark.needs_postgres(14)
@pytest.mark.parametrize("hang_up", ["close", "reset"])
def test_a_dead_clients_vacuum_full_leaves_the_lock_queue(db, endpoint, hang_up):
    hold(db, "table mine")
    wire = start_query(endpoint, "vacuum full mine", client_connection_check_interval="50")
    db.wait_until_blocked(wire.pid)

    getattr(wire, hang_up)()

    db.wait_until_ended(wire.pid)
    succeed(endpoint.wire(), "table mine", "vacuum summary")


def test_exec_ends_at_sigterm_though_its_commands_vacuum_is_blocked(db):
    db.sql(SETUP)
    psql = f'exec psql -X -h "$DDLGATE_HOST" -p "$DDLGATE_PORT" -U dbt {db.dbname} -c "vacuum mine"'
    with (
        db.locked("mine"),
        Launch("exec", "--upstream", db.address, "--", "sh", "-c", psql) as run,
    ):
        db.wait_until_blocked()
        os.kill(run.pid, signal.SIGTERM)
        assert run.wait() != 0


def test_a_waiter_is_not_told_of_a_table_in_another_database(db, other, start_proxy):
    create_tables(db, "secret", "neighbour")
    proxy = start_proxy(db, "--vacuum-wait-limit", "1s")
    with obstruct(db, "secret"):
        running(db, proxy, "vacuum secret")
        near = start_query(proxy, "vacuum neighbour")
        far = start_query(proxy, "vacuum theirs", database=other.dbname, user=SUPERUSER)

        assert "the VACUUM of secret" in near.read_until().errors[0]["M"]
        assert "the VACUUM of a table in another database" in far.read_until().errors[0]["M"]


@pytest.mark.parametrize(
    "build", ["create index concurrently on mine (b)", "reindex table concurrently mine"]
)
def test_a_concurrent_index_build_does_not_deadlock_with_the_wait(db, endpoint, build):
    writer = hold(db, "insert into mine values (1)")
    builder = start_query(db, build)
    db.wait_until_blocked(builder.pid)
    vacuum = start_query(endpoint, "vacuum mine")
    db.wait_until_blocked(vacuum.pid)

    writer.query("commit")

    assert builder.read_until().errors == []
    assert_vacuumed(vacuum)


def test_the_wait_does_not_hold_up_an_index_build_on_another_table(db, endpoint):
    with db.locked("mine"):
        db.wait_until_blocked(start_query(endpoint, "vacuum mine").pid)
        succeed(db.wire(), "create index concurrently on child (a)")


def test_a_true_deadlock_is_found_by_the_server(db, endpoint):
    wire = endpoint.wire()
    succeed(wire, "select pg_advisory_lock(1)")
    holder = db.wire(user=SUPERUSER, deadlock_timeout="1h")
    holder.send(messages.query("begin; analyze mine; select pg_advisory_lock(1)"))
    db.wait_until_blocked(holder.pid)

    assert wire.query("vacuum mine").sqlstates == ["40P01"]


@pytest.mark.parametrize(
    ("obstacle", "vacuum"),
    [
        ("comment on index mine_pkey is 'x'", "vacuum mine"),
        ("alter index mine_pkey rename to other", "vacuum"),
        ("insert into mine values (1)", "vacuum mine"),
        ("analyze mine", "vacuum summary nonsense"),
        ("analyze mine", "vacuum (only_database_stats)"),
        ("analyze child", "vacuum only parent"),
    ],
)
def test_a_lock_that_is_not_in_the_way_is_not_waited_for(compare, obstacle, vacuum):
    def scenario(wire):
        with hold(compare.db, obstacle):
            return wire.query(vacuum)

    compare.run(SETUP, scenario, lock_timeout="5s")


def test_a_replication_connection_can_vacuum(db, endpoint):
    wire = endpoint.wire(user=SUPERUSER, replication="database")

    assert succeed(wire, "vacuum mine", "vacuum mine").kinds == "CZCZ"
