"""VACUUMs take turns. A cursor on its table keeps a VACUUM running for as long as needed."""

import pytest

from support import messages
from support.comparison import succeed
from support.database import SUPERUSER
from support.messages import FLUSH, SYNC, extended, query
from support.vacuum_setup import assert_vacuumed, obstruct, running
from support.vacuums import most_at_once

TABLES = ";".join(f"create table {name} as select 1 a" for name in ("held", "a", "b"))


class Holder:
    """A VACUUM of the table `held` that holds the mutex, and cannot end until release()."""

    def __init__(self, db, proxy):
        db.sql(TABLES)
        self.proxy = proxy
        self.release = obstruct(db, "held").close
        self.wire = running(db, proxy, "vacuum held")

    def queue(self, *requests, wire=None):
        """Sends the requests, by default a VACUUM of a, and returns the wire once it is queued."""
        wire = wire or self.proxy.wire()
        wire.send(*requests or [query("vacuum a")])
        self.proxy.wait_for("vacuum_queued", pid=wire.pid)
        return wire


@pytest.fixture
def holder(db, proxy):
    return Holder(db, proxy)


def tables_in_order(db):
    vacuums = db.vacuums()
    assert most_at_once(vacuums) == 1
    return [vacuum.table for vacuum in vacuums]


@pytest.mark.parametrize("disabled", [False, True], ids=["directly", "rule disabled"])
def test_vacuums_overlap_without_the_rule(db, start_proxy, disabled):
    endpoint = start_proxy(db, "--disable", "vacuum") if disabled else db
    holder = Holder(db, endpoint)

    succeed(endpoint.wire(), "vacuum a")

    assert db.blocked() == [holder.wire.pid]


def test_waiters_are_served_in_the_order_in_which_they_came(db, holder):
    order = ["b", "a", "b", "a", "a", "b"]
    waiters = [holder.proxy.wire() for _ in order][::-1]
    for table, wire in zip(order, waiters, strict=True):
        holder.queue(query(f"vacuum {table}"), wire=wire)
    assert tables_in_order(db) == ["held"]

    holder.release()

    assert_vacuumed(*waiters)
    assert tables_in_order(db) == ["held", *order]
    assert [vacuum.pid for vacuum in db.vacuums()[1:]] == [wire.pid for wire in waiters]


def test_a_vacuum_in_another_database_waits_too(db, create_db, holder):
    other = create_db()
    other.sql(TABLES)
    waiter = holder.queue(wire=holder.proxy.wire(database=other.dbname))
    assert other.vacuums() == []

    holder.release()

    assert_vacuumed(waiter)
    assert most_at_once(db.vacuums() + other.vacuums()) == 1


def test_every_form_of_vacuum_waits_and_is_answered_as_directly(db, holder):
    forms = [
        [query("VACUUM FULL a")],
        [query("/* a comment */ -- and another\n vacuum(analyze, freeze false) a (a), b;;")],
        [query('vacuum freeze analyze "public"."a"')],
        [query("vacuum missing")],
        [query("vacuum (nonsense) a")],
        [query("vacuum")],
        [extended("vacuum a"), SYNC],
        [extended("vacuum (nonsense) a"), extended("select 1"), SYNC],
        [extended("vacuum a"), extended("select 1"), SYNC],
        [
            messages.parse("vacuum a", "s") + FLUSH + messages.describe_statement("s"),
            messages.bind("s", "p") + FLUSH + messages.describe_portal("p"),
            messages.execute("p") + FLUSH + messages.close_portal("p") + SYNC,
        ],
    ]
    waiters = [holder.queue(*requests) for requests in forms]
    assert tables_in_order(db) == ["held"]

    holder.release()

    proxied = [wire.read_until().comparable() for wire in waiters]
    assert len(tables_in_order(db)) == 1 + len(forms)
    assert proxied == [db.wire().exchange(*requests).comparable() for requests in forms]


def test_a_cached_statement_waits_though_it_arrives_with_no_sql(db, holder):
    wire = holder.proxy.wire()
    run = messages.bind("s") + messages.execute() + SYNC
    assert wire.exchange(messages.parse("vacuum a", "s"), SYNC).kinds == "1Z"
    succeed(wire, "select 1")

    holder.queue(run, run, wire=wire)
    holder.release()

    assert wire.read_until(count=2).kinds == "2CZ2CZ"
    assert tables_in_order(db) == ["held", "a", "a"]
    assert len(holder.proxy.events("vacuum_started", pid=wire.pid)) == 2


def test_a_name_that_was_a_vacuums_is_not_held_once_it_is_reused(holder):
    replies = holder.proxy.wire().exchange(
        messages.parse("vacuum a", "s"),
        messages.close_statement("s"),
        extended("select 1", "s"),
        SYNC,
    )

    assert replies.tags == ["SELECT 1"]


def test_requests_around_a_waiting_vacuum_keep_their_order(holder):
    wire = holder.queue(query("select 1"), query("vacuum a"), query("select 2"))
    assert wire.read_until().rows == [(b"1",)]

    holder.release()

    assert wire.read_until(count=2).tags == ["VACUUM", "SELECT 1"]


def test_each_vacuum_of_one_batch_takes_the_mutex_anew(db, holder):
    batch = holder.queue(extended("vacuum a"), extended("vacuum a"), SYNC)
    other = holder.queue(query("vacuum b"))

    holder.release()

    assert batch.read_until().tags == ["VACUUM", "VACUUM"]
    assert_vacuumed(other)
    assert tables_in_order(db) == ["held", "a", "b", "a"]


def test_other_work_is_never_held(holder, send):
    holder.queue()
    texts = [
        "analyze a",
        "insert into a values (1)",
        "select 'vacuum a' as vacuum -- ; vacuum a",
        "alter table a set (autovacuum_enabled = off)",
        "create table vacuum_log ()",
    ]

    assert len(succeed(holder.proxy.wire(), *texts, send=send).tags) == len(texts)


@pytest.mark.parametrize(
    ("requests", "sqlstates"),
    [
        ([query("begin"), query("vacuum a")], ["25001"]),
        ([query("begin"), extended("vacuum a"), SYNC], ["25001"]),
        ([query("begin; select 1 / 0"), query("vacuum a")], ["22012", "25P02"]),
        ([query("select 1; vacuum a")], ["25001"]),
        ([query("vacuum a; select 1")], ["25001"]),
        ([extended("insert into a values (1)"), extended("vacuum a"), SYNC], ["25001"]),
        ([extended("select 1 / 0"), extended("vacuum a"), SYNC], ["22012"]),
    ],
    ids=["simple", "extended", "failed", "second", "first", "batch", "failed batch"],
)
def test_a_vacuum_that_is_not_alone_in_its_transaction_is_not_queued(holder, requests, sqlstates):
    wire = holder.proxy.wire()

    wire.send(*requests, messages.TERMINATE)

    assert wire.read_until_closed().sqlstates == sqlstates
    assert holder.proxy.events("vacuum_queued") == []


@pytest.mark.parametrize(
    "requests",
    [[query("vacuum a")], [extended("vacuum a"), extended("select 1"), SYNC]],
    ids=["simple", "extended"],
)
def test_a_cancelled_waiter_leaves_and_its_connection_stays_usable(db, holder, requests):
    waiter = holder.queue(*requests)

    waiter.cancel()

    replies = waiter.read_until()
    assert (replies.sqlstates, replies.tags, replies.status) == (["57014"], [], "I")
    holder.release()
    succeed(waiter, "select 1", "vacuum b")
    assert_vacuumed(holder.wire)
    assert tables_in_order(db) == ["held", "b"]


def test_a_cancel_with_the_wrong_key_leaves_the_waiter_in_the_queue(holder):
    waiter = holder.queue()
    waiter.secret = bytes(byte ^ 1 for byte in waiter.secret)

    waiter.cancel()
    holder.release()

    assert_vacuumed(waiter)


def test_a_terminated_waiter_leaves_at_once(db, holder):
    waiter = holder.queue()

    holder.proxy.sql("select pg_terminate_backend(%s)", [waiter.pid])

    assert waiter.read_until_closed().sqlstates == ["57P01"]
    holder.proxy.wait_for("vacuum_cancelled", pid=waiter.pid)
    holder.release()
    succeed(holder.proxy.wire(), "vacuum b")
    assert tables_in_order(db) == ["held", "b"]


@pytest.mark.parametrize("goodbye", [b"", messages.TERMINATE], ids=["silently", "with Terminate"])
@pytest.mark.parametrize("hang_up", ["close", "reset"])
def test_a_waiter_that_disconnects_leaves_at_once(db, holder, goodbye, hang_up):
    waiter = holder.queue()

    waiter.send(goodbye)
    getattr(waiter, hang_up)()

    holder.proxy.wait_for("vacuum_cancelled", pid=waiter.pid)
    db.wait_until_ended(waiter.pid)
    holder.release()
    succeed(holder.proxy.wire(), "vacuum b")
    assert tables_in_order(db) == ["held", "b"]


def test_the_place_is_freed_when_the_holder_is_cancelled(holder):
    waiter = holder.queue()

    holder.wire.cancel()

    assert holder.wire.read_until().sqlstates == ["57014"]
    assert_vacuumed(waiter)


def test_the_place_is_freed_when_the_server_closes_the_holders_connection(db, holder):
    waiter = holder.queue()

    db.admin("select pg_terminate_backend(%s)", [holder.wire.pid])

    assert holder.wire.read_until_closed().sqlstates == ["57P01"]
    assert_vacuumed(waiter)


def test_the_place_is_freed_without_waiting_for_the_holders_sync(db, proxy):
    db.sql(TABLES)
    first, second = proxy.wire(), proxy.wire()
    first.send(extended("vacuum a"), FLUSH)
    first.read_until("C")

    second.send(query("vacuum b"))

    # The server itself may not let the second finish until the first has synced.
    proxy.wait_for("vacuum_started", pid=second.pid)
    first.exchange(SYNC)
    assert_vacuumed(second)


@pytest.mark.parametrize("hang_up", ["close", "reset"])
def test_the_place_is_kept_while_a_vanished_clients_vacuum_runs(db, holder, hang_up):
    getattr(holder.wire, hang_up)()

    waiter = holder.queue()
    succeed(holder.proxy.wire(), "select 1")
    assert tables_in_order(db) == ["held"]
    holder.release()

    assert_vacuumed(waiter)
    assert tables_in_order(db) == ["held", "a"]
    assert db.vacuum_count("held") == 1


def test_the_servers_idle_timeouts_do_not_end_a_waiter(db, holder):
    limits = ["idle_in_transaction_session_timeout", "statement_timeout"]
    limits += ["idle_session_timeout"] * (db.cluster.version >= 14)
    impatient = dict.fromkeys(limits, "3s")
    waiters = [
        holder.queue(*requests, wire=holder.proxy.wire(**impatient))
        for requests in ([query("vacuum a")], [extended("vacuum b"), SYNC])
    ]

    with holder.proxy.wire(**impatient) as idler:
        idler.query("begin")
        assert idler.read_until_closed().sqlstates == ["25P03"]
    holder.release()

    assert [wire.read_until().kinds for wire in waiters] == ["CZ", "12CZ"]
    assert tables_in_order(db) == ["held", "a", "b"]


def test_the_log_tells_who_waited_for_whom_and_for_how_long(holder):
    waiter = holder.queue()
    succeed(holder.proxy.wire(), "select pg_sleep(0.1)")
    holder.release()
    holder.proxy.wait_for("vacuum_finished", pid=waiter.pid)

    queued, started, finished = holder.proxy.events(pid=waiter.pid, table="a")

    assert (queued["event"], started["event"]) == ("vacuum_queued", "vacuum_started")
    for event in (queued, started):
        assert (event["holder_pid"], event["holder_table"]) == (holder.wire.pid, "held")
    assert started["statement"] == "vacuum a"
    assert started["waited_ms"] >= 90
    assert finished["outcome"] == "ok"
    assert holder.proxy.wait_for("vacuum_finished", table="held")["ran_ms"] >= 90


def test_a_crowd_of_drivers_never_overlaps(db, proxy, background):
    db.sql(";".join(f"create table t{n} as select generate_series(1, 5000)" for n in range(8)))

    def vacuum_repeatedly(number):
        with proxy.connect(user=SUPERUSER) as connection:
            for _ in range(5):
                connection.execute(f"vacuum full t{number}", prepare=bool(number % 2))

    for client in [background(vacuum_repeatedly, number) for number in range(8)]:
        client.result()

    assert len(tables_in_order(db)) == 40
