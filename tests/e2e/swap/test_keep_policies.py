"""A rebuild makes no hidden row visible."""

import pytest

from support.comparison import succeed
from support.rebuild import build, drop_backup, rebuild, start_commit, up_to_commit
from support.swap import AS_DBT

HUNDRED = "select n as a, 'b'::text as b from generate_series(1, 100) as n"
SECURE = "alter table s.x enable row level security"
ONE_ROW = "create policy one_row on s.x for select using (a = 1)"
# A restrictive policy on another table, which reads the model.
GUARDED = f"""
    create table s.other as {HUNDRED}; alter table s.other enable row level security;
    create policy everyone on s.other using (true);
    create policy listed on s.other as restrictive using (a in (select min(a) from s.x))"""


@pytest.fixture
def reader(db):
    """A role that may read whatever dbt makes in the schema s, as far as policies let it."""
    name = f"reader_in_{db.dbname}"
    db.admin(f"create role {name} login")
    db.sql(
        f"create schema s; grant usage on schema s to {name};"
        f"alter default privileges grant select on tables to {name}; create table s.x as {HUNDRED}"
    )
    return name


def visible(db, reader, table="s.x"):
    return db.value(f"select count(*) from {table}", user=reader)


def policies(db):
    return [name for (name,) in db.sql("select polname from pg_policy order by 1")]


@pytest.mark.parametrize("autocommit", [False, True])
def test_hidden_rows_become_visible_only_directly(db, proxy, reader, send, autocommit):
    db.sql(f"{SECURE}; {ONE_ROW}; {GUARDED}")
    assert (visible(db, reader), visible(db, reader, "s.other")) == (1, 1)
    definitions = "select * from pg_policies order by policyname"
    before = db.sql(definitions)

    for _ in range(2):
        rebuild(proxy, query=HUNDRED, send=send, autocommit=autocommit)
        assert (visible(db, reader), visible(db, reader, "s.other")) == (1, 1)
    assert db.sql(definitions) == before
    event = proxy.wait_for("policy_kept")
    assert (event["policies"], event["repointed"]) == (["one_row"], ["listed on s.other"])

    rebuild(db, query=HUNDRED)
    assert (visible(db, reader), visible(db, reader, "s.other")) == (100, 100)


def test_dbt_shows_hidden_rows_only_directly(db, proxy, reader, dbt_project):
    project = dbt_project({"models/x.sql": f"{{{{ config(materialized='table') }}}} {HUNDRED}"})
    db.sql(f"{SECURE}; {ONE_ROW}")

    project.run(proxy, "run", schema="s")
    assert visible(db, reader) == 1
    project.run(db, "run", schema="s")
    assert visible(db, reader) == 100


def test_a_seeds_full_refresh_shows_hidden_rows_only_directly(db, proxy, reader, dbt_project):
    rows = "".join(f"{number},b\n" for number in range(1, 101))
    project = dbt_project({"seeds/x.csv": f"a,b\n{rows}"})
    db.sql(f"{SECURE}; {ONE_ROW}; {GUARDED}; create view s.v as table s.x")
    tables = "select relname from pg_class where relnamespace = 's'::regnamespace order by 1"

    for _ in range(2):
        project.run(proxy, "seed", "--full-refresh", schema="s")
        assert (visible(db, reader), visible(db, reader, "s.other")) == (1, 1)
    assert db.sql(tables) == [("other",), ("v",), ("x",)]
    project.run(db, "seed", "--full-refresh", schema="s")
    assert (visible(db, reader), visible(db, reader, "s.other")) == (100, 100)


def test_force_is_carried_and_logged_but_grants_are_not(db, proxy, reader):
    db.sql(f"{SECURE}, force row level security; {ONE_ROW}; grant update on s.x to {reader}")

    rebuild(proxy, query=HUNDRED)

    assert visible(db, "dbt") == 1
    assert proxy.wait_for("policy_forced")["table"] == "s.x"
    assert not db.value("select has_table_privilege(%s, 's.x', 'update')", [reader])


@pytest.mark.parametrize(
    ("hook", "switches"),
    [
        ("alter table s.x disable row level security", (False, False)),
        ("alter table s.x no force row level security", (True, False)),
        (SECURE, (True, True)),
        (f"{SECURE}, no force row level security", (True, False)),
    ],
)
def test_a_hook_decides_the_switches(db, proxy, reader, hook, switches):
    db.sql(f"{SECURE}, force row level security; {ONE_ROW}")

    rebuild(proxy, hook, query=HUNDRED)

    sql = "select relrowsecurity, relforcerowsecurity from pg_class where relname = 'x'"
    assert db.sql(sql) == [switches]


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_policy_that_was_taken_out_of_a_hook_does_not_live_on(db, proxy, reader, autocommit):
    db.sql(f"{SECURE}; {ONE_ROW}; create policy generous on s.x using (true)")
    hooks = [SECURE, ONE_ROW, "create policy second on s.x using (a = 2)"]

    rebuild(proxy, *hooks, query=HUNDRED, autocommit=autocommit)

    assert (policies(db), visible(db, reader)) == (["one_row", "second"], 2)


def rebuild_with_hooks(endpoint, hooks, when):
    """`when` says where dbt runs the hooks."""
    inside = [] if when == "after the commit" else hooks
    rebuild(endpoint, *inside, query=HUNDRED, autocommit=when == "autocommit")
    succeed(endpoint.wire(**AS_DBT), *hooks[len(inside) :])


@pytest.mark.parametrize("when", ["in the transaction", "after the commit", "autocommit"])
@pytest.mark.parametrize("enables", [[SECURE], []], ids=["enabled by a hook", "enabled by hand"])
def test_a_restrictive_policy_outlives_the_hooks_own_until_they_take_its_name(
    db, proxy, reader, when, enables
):
    hooks = [*enables, "create policy everyone on s.x using (true)"]
    few = "create policy few on s.x as restrictive using (a <= {})"
    db.sql(";".join([SECURE, *hooks, few.format(3)]))

    for _ in range(2):
        rebuild_with_hooks(proxy, hooks, when)
        assert (policies(db), visible(db, reader)) == (["everyone", "few"], 3)
    for limit in (5, 7):
        rebuild_with_hooks(proxy, [*hooks, few.format(limit)], when)
        assert (policies(db), visible(db, reader)) == (["everyone", "few"], limit)

    rebuild_with_hooks(db, hooks, when)
    assert visible(db, reader) == 100


def test_only_carried_policies_make_way(db, proxy, reader):
    """The comment is a stored format."""
    db.sql(
        f"{SECURE}; {ONE_ROW}; comment on policy one_row on s.x is 'ddlgate: carried and more';"
        "create policy by_hand on s.x using (a = 3)"
    )

    succeed(proxy.wire(**AS_DBT), "create policy by_dbt on s.x using (a = 2)")

    assert policies(db) == ["by_dbt", "by_hand"]


@pytest.mark.parametrize(
    ("setup", "options", "named"),
    [
        (
            f"{SECURE}; create policy few on s.x as restrictive using (b <> 'hunter2')",
            {"query": "select 1 as a"},
            "few on s.x",
        ),
        (GUARDED, {"query": "select 1 as z"}, "listed on s.other"),
        (f"{GUARDED}; reset role; alter table s.other owner to postgres", {}, "listed on s.other"),
        (
            "create materialized view s.m as table s.x;" + GUARDED.replace("s.x", "s.m"),
            {},
            "listed on s.other",
        ),
        (f"{SECURE}; {ONE_ROW}", {"kind": "view"}, "one_row"),
    ],
    ids=["column gone", "other table", "other owner", "through a lost view", "now a view"],
)
def test_the_model_fails_if_rows_would_become_visible(
    db, proxy, reader, send, setup, options, named
):
    db.admin(f"set role dbt; {setup}")
    before = policies(db)
    wire = up_to_commit(proxy, send=send, **options)

    replies = send(wire, "commit")

    [error] = replies.errors
    assert (error["C"], replies.tags, replies.status) == ("42501", [], "I")
    assert named in error["M"]
    assert "--disable keep-policies" in error["M"]
    assert "hunter2" not in str(error)
    assert (policies(db), visible(db, "postgres")) == (before, 100)


def test_a_permissive_policy_that_cannot_be_kept_only_hides_more(db, proxy, reader):
    db.sql(f"{SECURE}; {ONE_ROW}")

    assert start_commit(proxy, query="select 1 as z").read_until().errors == []

    assert visible(db, reader) == 0
    assert proxy.wait_for("policy_not_kept")["name"] == "one_row on s.x"


def test_without_the_rule_the_policy_goes(db, start_proxy, reader):
    db.sql(f"{SECURE}; {ONE_ROW}")

    rebuild(start_proxy(db, "--disable", "keep-policies"), query=HUNDRED)

    assert visible(db, reader) == 100


def test_a_repointed_policy_yields_to_a_hook_that_makes_it_again(db, proxy, reader, send):
    """Directly the backup's CASCADE has freed the name."""
    db.sql(GUARDED)
    again = "create policy listed on s.other as restrictive using (a in (select max(a) from s.x))"

    for endpoint in (db, proxy):
        rebuild(endpoint, query=HUNDRED)
        succeed(endpoint.wire(**AS_DBT), again, send=send)

    assert policies(db) == ["everyone", "listed"]
    assert proxy.wire(**AS_DBT).query(again).sqlstates == ["42710"]


def test_a_repointed_policy_does_not_yield_to_one_of_another_name(db, proxy, reader):
    db.sql(GUARDED)
    rebuild(proxy, query=HUNDRED)

    succeed(proxy.wire(**AS_DBT), "create policy more on s.other using (true)")

    assert visible(db, reader, "s.other") == 1


def test_a_policy_is_carried_when_a_pre_hook_replaces_the_kept_view_that_it_reads(
    db, proxy, reader
):
    allowed = "create or replace view s.allowed as select a from s.y"
    db.sql(
        f"create table s.y as select 2 as a; {allowed}; {SECURE};"
        "create policy everyone on s.x using (true);"
        "create policy listed on s.x as restrictive using (a in (table s.allowed))"
    )
    rebuild(proxy, name="y")

    succeed(proxy.wire(**AS_DBT), "begin", allowed, *build(query=HUNDRED), "commit", drop_backup())

    assert visible(db, reader) == 1


ALLOWED = "create view s.allowed as select min(a) as a from s.x"
LISTED = "create policy listed on s.other as restrictive using (a in (select a from {}))"


@pytest.mark.parametrize(
    ("setup", "hooks"),
    [
        ([LISTED.format("s.allowed")], [ALLOWED, LISTED.format("s.allowed")]),
        ([LISTED.format("s.allowed")], [LISTED.format("s.x where a = 1")]),
        (
            ["create view s.above as table s.allowed", LISTED.format("s.above")],
            [ALLOWED, LISTED.format("s.allowed")],
        ),
        (
            [
                "create function s.f() returns setof s.allowed language sql as 'select 1'",
                LISTED.format("s.f()"),
            ],
            [LISTED.format("s.x where a = 1")],
        ),
    ],
    ids=["with its view", "without its view", "through a view", "through a function"],
)
@pytest.mark.parametrize("in_block", [False, True])
def test_a_policy_that_reads_a_kept_view_yields_too(db, proxy, reader, setup, hooks, in_block):
    """Directly the backup's CASCADE has taken the view, and with it the policy."""
    for endpoint in (db, proxy):
        db.sql("drop table if exists s.other; drop view if exists s.allowed cascade")
        db.sql(";".join([GUARDED, "drop policy listed on s.other", ALLOWED, *setup]))
        rebuild(endpoint, query=HUNDRED)

        succeed(endpoint.wire(**AS_DBT), *(["begin", *hooks, "commit"] if in_block else hooks))

        assert (policies(db), visible(db, reader, "s.other")) == (["everyone", "listed"], 1)


def test_a_policy_that_reads_no_kept_view_does_not_yield(db, proxy, reader):
    listed = LISTED.format("s.untouched")
    db.sql(f"{GUARDED}; drop policy listed on s.other; {ALLOWED}")
    db.sql(f"create view s.untouched as select 1 as a; {listed}")
    rebuild(proxy, query=HUNDRED)

    assert proxy.wire(**AS_DBT).query(listed).sqlstates == ["42710"]
