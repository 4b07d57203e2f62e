"""A table that nothing depends on takes a short way through the swap, which must lose nothing."""

import pytest

from support.comparison import PROTOCOLS, succeed
from support.losses import catalog, losses, run_script, script_of
from support.messages import SYNC, extended, query
from support.rebuild import OLD, build, drop_backup, reading, rebuild, start_commit, try_to_read
from support.swap import AS_DBT

ARRIVALS = {
    "view": ("create view s.v as table s.x", "view_kept"),
    "index": ("create index i on s.x (a)", "index_missing"),
    "grant": ("grant select on s.x to public", "object_missing"),
    "column grant": ("grant select (a) on s.x to public", "object_missing"),
    "array of rows": ("create table s.t (rows s.x[])", "object_missing"),
    "replica identity": ("alter table s.x replica identity nothing", "object_missing"),
    "row security": ("alter table s.x enable row level security", "policy_kept"),
}


@pytest.mark.parametrize("send", PROTOCOLS.values(), ids=PROTOCOLS)
@pytest.mark.parametrize("statements_before", [0, 1, 3])
@pytest.mark.parametrize(("sql", "event"), ARRIVALS.values(), ids=ARRIVALS)
def test_what_arrives_during_the_build_is_seen(db, proxy, send, statements_before, sql, event):
    db.sql(OLD)
    with proxy.wire(**AS_DBT) as wire:
        succeed(wire, "begin", *build()[:statements_before], send=send)
        db.sql(sql)
        succeed(wire, *build()[statements_before:], "commit", drop_backup(), send=send)
    db.wait_until_ended(wire.pid)
    proxy.stop()

    assert proxy.events(event)
    assert db.sql("table s.x") == [(2, "new")]


PARTS = {
    "index": (["create index if not exists i on s.x (a)"], "s.i"),
    "odd name": (['create index if not exists "I ""\\ é" on s.x (b) where a > 0'], 's."I ""\\ é"'),
    "key": (["alter table s.x add constraint k primary key (a)"], "s.k"),
    "odd key": (['alter table s.x add constraint "K k" unique (a) deferrable'], 's."K k"'),
    "grant": (["grant select on s.x to public"], "SELECT on s.x to PUBLIC"),
    "many indexes": ([f"create index i{n} on s.x ((a + {n}))" for n in range(17)], "s.i16"),
}


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("send", PROTOCOLS.values(), ids=PROTOCOLS)
@pytest.mark.parametrize("part", PARTS)
def test_what_the_hooks_make_again_is_there_and_is_no_loss(db, proxy, part, send, autocommit):
    hooks, _ = PARTS[part]
    db.sql("; ".join([OLD, *hooks]))
    before = catalog(db)

    # PostgreSQL 18 names the NOT NULL of a key in one way on odd runs, and in another on even ones.
    for _ in range(2):
        rebuild(proxy, *hooks, send=send, autocommit=autocommit)

    assert losses(proxy) == []
    assert catalog(db) == before


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("part", PARTS)
def test_what_no_hook_makes_again_is_restored_under_its_own_name(db, proxy, part, autocommit):
    hooks, name = PARTS[part]
    db.sql("; ".join([OLD, *hooks]))
    before = catalog(db)

    rebuild(proxy, *hooks[:-1], autocommit=autocommit)

    assert [lost for _, _, lost in losses(proxy)] == [name]
    run_script(db, script_of(proxy))
    assert catalog(db) == before


def test_a_loss_is_reported_once_when_the_swap_changes_to_the_long_way(db, proxy):
    db.sql(f"{OLD}; create index i on s.x (a)")
    before = catalog(db)
    with reading(db) as report, start_commit(proxy) as swap:
        proxy.wait_for("swap_waiting")
        succeed(report, "commit")
        assert not swap.read_until().errors
        succeed(swap, drop_backup())

    assert losses(proxy) == [("index_missing", "index", "s.i")]
    run_script(db, script_of(proxy))
    assert catalog(db) == before


@pytest.mark.parametrize("send", PROTOCOLS.values(), ids=PROTOCOLS)
@pytest.mark.parametrize(
    ("view", "begin", "statements_before"),
    [
        ("select pg_relation_size('s.k')", "begin", 0),
        ("table s.x", "begin isolation level repeatable read", 2),
        ("table s.x__dbt_backup", "begin", 5),
    ],
    ids=["on a key's index", "behind the snapshot", "on the backup"],
)
def test_a_view_that_the_first_look_cannot_see_is_not_lost_in_silence(
    db, proxy, send, view, begin, statements_before
):
    db.sql(f"{OLD}; alter table s.x add constraint k unique (a)")
    sent = [begin, *build(), "commit", drop_backup()]
    with proxy.wire(**AS_DBT) as wire:
        succeed(wire, *sent[:statements_before], send=send)
        db.sql(f"create view s.v as {view}")
        succeed(wire, *sent[statements_before:], send=send)

    assert ("cascade_dropped", "view", "s.v") in losses(proxy)


def test_a_rollback_gives_the_indexes_their_names_back(db, proxy):
    db.sql(f"{OLD}; create index i on s.x (a)")
    before = catalog(db)
    with proxy.wire(**AS_DBT) as wire:
        succeed(wire, "begin", *build(), "create index if not exists i on s.x (b)", "rollback")

    assert losses(proxy) == []
    assert catalog(db) == before


@pytest.mark.parametrize("hooks", [[], PARTS["index"][0]], ids=["bare", "indexed"])
def test_a_table_in_use_is_awaited_outside_the_queue(db, proxy, hooks):
    db.sql("; ".join([OLD, *hooks]))
    with reading(db) as report, start_commit(proxy, *hooks) as swap:
        proxy.wait_for("swap_waiting")
        assert try_to_read(db).rows == [(b"1", b"old")]
        succeed(report, "commit")
        assert not swap.read_until().errors

    assert db.sql("table s.x") == [(2, "new")]


def test_both_renames_in_one_implicit_batch_wait_for_a_reader(db, proxy):
    """There the short way could not be given up without failing the batch."""
    db.sql(OLD)
    create, *renames = build()
    with reading(db) as report, proxy.wire(**AS_DBT) as swap:
        succeed(swap, create)
        swap.send(*map(extended, renames), SYNC)
        proxy.wait_for("swap_waiting")
        succeed(report, "commit")
        assert not swap.read_until().errors

    assert db.sql("table s.x") == [(2, "new")]


@pytest.mark.parametrize(
    ("tie", "read"),
    [
        ("partition by list (a); alter table s.p attach partition s.x default", "only s.p"),
        ("; alter table s.x inherit s.p", "s.p"),
    ],
    ids=["partition", "inheritance"],
)
def test_the_drop_of_a_child_makes_no_reader_of_its_parent_queue(db, proxy, tie, read):
    db.sql(f"{OLD}; create table s.p (like s.x) {tie}")
    with start_commit(proxy) as swap:
        assert not swap.read_until().errors
        with reading(db, read):
            swap.send(query(drop_backup()))
            proxy.wait_for("swap_waiting")
            assert try_to_read(db, "s.p").errors == []
        assert not swap.read_until().errors
