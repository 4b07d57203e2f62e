"""The drop of a backup is retried after a deadlock, and what its CASCADE took is logged."""

import pytest

from support.comparison import succeed
from support.database import SUPERUSER
from support.losses import end_run
from support.messages import SYNC, extended, query
from support.swap import AS_DBT, DROP_BACKUP, NODE, commented, deadlocking_drops

BACKUP = "create table t__dbt_backup (a int primary key)"
WITH_VIEW = f"{BACKUP}; create view v as table t__dbt_backup"
PAIRS = 200
PAIRS_AT_ONCE = 20


@pytest.fixture
def db(db):
    db.admin(f"alter database {db.dbname} set deadlock_timeout = '20ms'")
    return db


@pytest.fixture
def proxy(start_proxy, db):
    """Under swap-lock a deadlock is only a miss, and never gets as far as a retry."""
    return start_proxy(db, "--disable", "swap-lock")


def collide(db, endpoint, requests, **parameters):
    """Sends requests whose drop of the backup loses one deadlock, and returns their wire."""
    db.sql(f"{WITH_VIEW}; create view w as table t__dbt_backup")
    gate, rival = db.wire(), db.wire(user=SUPERUSER, deadlock_timeout="1h")
    dropper = endpoint.wire(**parameters)
    # The drop locks the table, w and v in turn. It waits at w until the rival waits for it.
    succeed(gate, "begin", "comment on view w is 'held'")
    succeed(rival, "begin", "comment on view v is 'held'")
    dropper.send(*requests)
    db.wait_until_blocked(dropper.pid)
    rival.send(query("lock table t__dbt_backup; rollback"))
    db.wait_until_blocked(rival.pid)
    succeed(gate, "rollback")
    assert rival.read_until().errors == []
    return dropper


def exists(db, table):
    return db.value("select to_regclass(%s) is not null", [table])


ALONE = {"simple": [query(DROP_BACKUP)], "extended": [extended(DROP_BACKUP), SYNC]}


@pytest.mark.parametrize("protocol", ALONE)
def test_a_deadlock_fails_the_drop_directly_and_is_unseen_through_the_proxy(db, proxy, protocol):
    requests = ALONE[protocol]
    loser = collide(db, db, requests)
    assert loser.read_until().sqlstates == ["40P01"]
    undisturbed = loser.exchange(*requests)

    replies = collide(db, proxy, requests, **AS_DBT).read_until()

    assert replies.comparable() == undisturbed.comparable()
    assert not exists(db, "t__dbt_backup")
    assert proxy.wait_for("drop_retry")["attempt"] == 1
    assert cascade(proxy) == [("view", "public.v"), ("view", "public.w")]


@pytest.mark.parametrize(
    "requests",
    [
        [query("begin"), query(DROP_BACKUP), query("commit")],
        [query(f"create table earlier (); {DROP_BACKUP}")],
        [query(f"{DROP_BACKUP}; create table later ()")],
        [extended("create table earlier ()"), extended(DROP_BACKUP), SYNC],
    ],
    ids=["transaction", "second of a message", "first of a message", "batch"],
)
def test_a_drop_inside_a_larger_transaction_is_never_replayed(db, proxy, requests):
    dropper = collide(db, proxy, requests, **AS_DBT)

    assert dropper.read_until("E").sqlstates == ["40P01"]
    assert exists(db, "t__dbt_backup")


@pytest.mark.parametrize(
    ("options", "parameters"),
    [([], {}), (["--disable", "drop-retry,swap-lock"], AS_DBT)],
    ids=["not dbt", "disabled"],
)
def test_without_the_rule_the_deadlock_is_seen(db, start_proxy, options, parameters):
    dropper = collide(db, start_proxy(db, *options), ALONE["simple"], **parameters)

    assert dropper.read_until().sqlstates == ["40P01"]


def fail_every_drop(db, sqlstate):
    db.sql(WITH_VIEW)
    db.admin(
        "create function fail() returns event_trigger language plpgsql as"
        f" $$ begin raise sqlstate '{sqlstate}'; end $$;"
        "create event trigger fail on sql_drop execute function fail()"
    )


def test_retries_back_off_and_come_to_an_end(db, proxy):
    fail_every_drop(db, "40P01")
    wire = proxy.wire(**AS_DBT)

    replies = wire.query(DROP_BACKUP)

    assert (replies.sqlstates, replies.status) == (["40P01"], "I")
    proxy.stop()
    delays = [event["delay_ms"] for event in proxy.events("drop_retry")]
    assert sum(DROP_BACKUP in text for text in db.statements(wire.pid)) == len(delays) + 1
    assert delays[-1] > 4 * delays[0] > 0
    assert any(delay % 50 for delay in delays), "there is no jitter"
    assert cascade(proxy) == []


def test_a_cancel_request_ends_the_retries(db, proxy):
    fail_every_drop(db, "40P01")
    wire = proxy.wire(**AS_DBT)
    wire.send(query(DROP_BACKUP))
    proxy.wait_for("drop_retry")

    wire.cancel()

    assert wire.read_until().sqlstates == ["57014"]
    succeed(wire, "select 1")


def test_another_error_is_not_retried(db, proxy):
    fail_every_drop(db, "42501")
    wire = proxy.wire(**AS_DBT)

    assert wire.query(DROP_BACKUP).sqlstates == ["42501"]
    assert sum(DROP_BACKUP in text for text in db.statements(wire.pid)) == 1


def drop_colliding_pairs(db, wires):
    """Has each two wires drop backups that share views, and returns the errors' SQLSTATEs."""
    tables = [f"t{wire.pid}__dbt_backup" for wire in wires]
    db.sql(";".join(f"create table {table} ()" for table in tables))
    with deadlocking_drops(db, *tables):
        for wire, table in zip(wires, tables, strict=True):
            wire.send(query(f"drop table if exists {table} cascade"))
    return [sqlstate for wire in wires for sqlstate in wire.read_until().sqlstates]


def test_colliding_drops_give_no_error_on_default_settings(db, start_proxy):
    proxy = start_proxy(db)
    wires = [proxy.wire(**AS_DBT) for _ in range(2)]
    tables = [f"t{wire.pid}__dbt_backup" for wire in wires]
    db.sql(";".join(f"create table {table} ()" for table in tables))
    db.sql("create view both_of_them as select from {}, {}".format(*tables))

    with db.locked("both_of_them", "access share"):
        for wire, table in zip(wires, tables, strict=True):
            wire.send(query(f"drop table if exists {table} cascade"))
        proxy.wait_for("swap_waiting", count=2)

    assert [wire.read_until().tags for wire in wires] == [["DROP TABLE"]] * 2


def test_200_colliding_pairs_of_drops_give_no_error(db, proxy):
    direct, proxied = (
        [each.wire(**AS_DBT) for _ in range(2 * PAIRS_AT_ONCE)] for each in (db, proxy)
    )

    for _ in range(PAIRS // PAIRS_AT_ONCE):
        assert drop_colliding_pairs(db, proxied) == []

    assert db.value("select count(*) from pg_class where relname like '%dbt_backup'") == 0
    proxy.wait_for("drop_retry", count=PAIRS, attempt=1)
    assert proxy.events("rewrite_skipped") == []
    assert drop_colliding_pairs(db, direct) == ["40P01"] * PAIRS_AT_ONCE


def cascade(proxy):
    end_run(proxy)
    return sorted((event["kind"], event["name"]) for event in proxy.events("cascade_dropped"))


def test_each_view_and_foreign_key_that_the_cascade_took_is_logged(db, proxy, send):
    db.sql(f"""{WITH_VIEW};
        create schema s; create view s."On V" as table v;
        create materialized view m as select from v, t__dbt_backup;
        create table child (a int constraint child_parent references t__dbt_backup);
        create table parent (a int primary key); create view bystander as table parent;
        alter table t__dbt_backup add foreign key (a) references parent""")

    succeed(proxy.wire(client_min_messages="error"), commented(DROP_BACKUP), send=send)

    assert cascade(proxy) == [
        ("foreign key", "child_parent on public.child"),
        ("materialized view", "public.m"),
        ("view", "public.v"),
        ("view", 's."On V"'),
    ]
    assert {(e["level"], e["node"]) for e in proxy.events("cascade_dropped")} == {("warn", NODE)}


def test_a_cascade_that_was_rolled_back_is_not_logged(db, proxy):
    db.sql(WITH_VIEW)

    succeed(proxy.wire(**AS_DBT), "begin", DROP_BACKUP, "rollback")

    assert cascade(proxy) == []


def test_more_views_are_counted_than_the_servers_notice_has_room_for(db, proxy):
    db.sql(BACKUP + "".join(f"; create view v{n} as table t__dbt_backup" for n in range(120)))

    succeed(proxy.wire(**AS_DBT), DROP_BACKUP)

    assert len(cascade(proxy)) == 20
    assert [event["lines"] for event in proxy.events("losses_not_logged")] == [100]


@pytest.mark.parametrize(
    ("setup", "kind"),
    [
        ("create view t__dbt_backup as select 1; create view v as table t__dbt_backup", "view"),
        (
            "create materialized view t__dbt_backup as select 1;"
            " create view v as table t__dbt_backup",
            "materialized view",
        ),
        (
            "create table t__dbt_backup (a int) partition by list (a);"
            " create table part partition of t__dbt_backup default; create view v as table part",
            "table",
        ),
        (
            f"{BACKUP}; create function f() returns setof t__dbt_backup language sql"
            " as 'table t__dbt_backup'; create view v as select from f()",
            "table",
        ),
    ],
    ids=["on a view", "on a materialized view", "on a partition", "through a function"],
)
def test_a_view_is_logged_however_it_depends_on_the_backup(db, proxy, setup, kind):
    db.sql(setup)

    succeed(proxy.wire(**AS_DBT), f"drop {kind} if exists t__dbt_backup cascade")

    assert not exists(db, "v")
    assert cascade(proxy) == [("view", "public.v")]


@pytest.mark.parametrize(
    ("options", "parameters"),
    [([], {}), (["--disable", "cascade"], AS_DBT)],
    ids=["not dbt", "disabled"],
)
def test_without_the_rule_the_cascade_is_not_logged(db, start_proxy, options, parameters):
    db.sql(WITH_VIEW)
    proxy = start_proxy(db, *options)

    succeed(proxy.wire(**parameters), DROP_BACKUP)

    assert cascade(proxy) == []


def test_the_servers_own_notices_and_errors_still_arrive(compare, send):
    texts = ["drop view t__dbt_backup cascade", DROP_BACKUP, DROP_BACKUP]

    replies = compare.statements(WITH_VIEW, *texts, send=send, **AS_DBT)

    assert (replies.sqlstates, len(replies.notices)) == (["42809"], 2)
