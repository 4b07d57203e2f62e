"""CREATE INDEX IF NOT EXISTS does nothing when something else has the name, and ddlgate says so."""

import pytest

from support.comparison import succeed
from support.losses import catalog, losses
from support.rebuild import OLD, rebuild
from support.swap import AS_DBT

HOOK = "create index if not exists i on s.x (a)"
ON_OTHER = "create table s.y (a int); create index i on s.y (a)"


def skipped(proxy):
    assert losses(proxy) == []
    return [(e["name"], e["table"], e["holder"]) for e in proxy.events("index_skipped")]


@pytest.mark.parametrize(
    ("setup", "holder"),
    [
        (ON_OTHER, "an index on s.y"),
        ("create table s.i ()", "the table s.i"),
        ("create index i on s.x (b)", "a different index on s.x"),
        ("create unique index i on s.x (a)", "a different index on s.x"),
        ("create index i on s.x (a) where b = 'x'", "a different index on s.x"),
    ],
)
def test_the_holder_is_named(db, proxy, send, setup, holder):
    db.sql(f"{OLD}; {setup}")
    before = catalog(db)

    replies = succeed(proxy.wire(client_min_messages="error", **AS_DBT), HOOK, send=send)

    assert skipped(proxy) == [("i", "s.x", holder)]
    assert (catalog(db), replies.notices) == (before, [])


@pytest.mark.parametrize(
    "definition",
    ["(a)", 'USING BTREE (a, "b")', "using hash (b)", "(lower(b) desc) where x.b <> 'X' -- note"],
)
def test_a_hook_that_finds_its_own_index_is_quiet(db, proxy, definition):
    db.sql(f"{OLD}; create index i on s.x {definition}")

    succeed(proxy.wire(**AS_DBT), f"create index if not exists i on s.x {definition}")

    assert skipped(proxy) == []


@pytest.mark.parametrize("options", [[], ["--disable", "late-swap"]])
def test_in_a_rebuild_only_a_name_that_stays_taken_counts(db, start_proxy, options):
    db.sql(f"{OLD}; {ON_OTHER}; create index own on s.x (b)")
    proxy = start_proxy(db, *options)
    own = "create index if not exists own on s.x (b)"

    rebuild(proxy, own, HOOK, own, "create index if not exists own on s.x (a)")

    assert skipped(proxy) == [
        ("i", "s.x", "an index on s.y"),
        ("own", "s.x", "a different index on s.x"),
    ]


def test_a_concurrent_build_is_checked_too(db, proxy):
    db.sql(f"{OLD}; {ON_OTHER}")
    hooks = [f"create index concurrently if not exists {name} on s.x (a)" for name in "ijj"]

    succeed(proxy.wire(**AS_DBT), *hooks)

    assert skipped(proxy) == [("i", "s.x", "an index on s.y")]


def test_a_hook_that_is_rolled_back_is_quiet(db, proxy):
    db.sql(f"{OLD}; {ON_OTHER}")

    succeed(proxy.wire(**AS_DBT), "begin", HOOK, "rollback")

    assert skipped(proxy) == []
