"""A kept view gives way to dbt when it wants the name."""

import pytest

from support.comparison import succeed
from support.rebuild import rebuild
from support.swap import AS_DBT
from support.views import VIEW, model, relations


@pytest.mark.parametrize(
    "texts",
    [
        ["create view s.v as select 7 as n, 'x'::text as b"],
        ["create or replace view s.v as select 7 as n, 'x'::text as b"],
        ["create table s.v as select 7 as n, 'x'::text as b"],
        ["create table if not exists s.v (n int, b text)", "insert into s.v values (7, 'x')"],
        ["create materialized view if not exists s.v as select 7 as n, 'x'::text as b"],
        ["drop table if exists s.v", "create table s.v as select 7 as n, 'x'::text as b"],
        ["set search_path = s", "create view v as select 7 as n, 'x'::text as b"],
        ["create table s.t as select 7 as n, 'x'::text as b", "alter table s.t rename to v"],
    ],
    ids=lambda texts: texts[-1][:40],
)
def test_a_kept_view_yields_and_its_dependents_follow(db, start_proxy, send, texts):
    db.sql(f"{VIEW}; create view s.above as select b from s.v")
    rebuild(start_proxy(db))
    other_replica = start_proxy(db)

    succeed(other_replica.wire(**AS_DBT), "begin", *texts, "commit", send=send)

    assert (db.sql("table s.v"), db.sql("table s.above")) == ([(7, "x")], [("x",)])
    assert sorted(relations(db)) == ["above", "v", "x"]


@pytest.mark.parametrize(
    "text",
    [
        "select 7 as n into s.v",
        "with w as (select 7 as into) select w.into into unlogged table s.v from w",
        "create sequence s.v",
        "create sequence if not exists s.v; select nextval('s.v')",
        "create type s.v as (n int)",
        "create type s.v as enum ('a')",
        "create domain s.v as int",
        "create foreign table if not exists s.v (n int) server far",
        "create index v on s.x (a)",
        "set search_path = public, s; create unique index if not exists v on x (a)",
        "alter table s.x add constraint v primary key (a)",
        "create table s.t (n int constraint v unique)",
        "create index i on s.x (a); alter index s.i rename to v",
        "create domain s.d as int; alter domain s.d rename to v",
        "create table public.v (); alter table public.v set schema s",
        "create view public.v as select 1; alter view public.v set schema s",
        "drop sequence if exists s.v",
        "drop index if exists s.i, s.v",
    ],
)
def test_a_kept_view_yields_to_any_object_of_its_name(db, proxy, send, text):
    db.admin("create foreign data wrapper w; create server far foreign data wrapper w")
    db.admin("grant usage on foreign server far to dbt")
    outcomes = []

    for endpoint in (db, proxy):
        db.sql(f"drop schema if exists s cascade; {VIEW}")
        rebuild(endpoint)
        replies = succeed(endpoint.wire(**AS_DBT), *text.split("; "), send=send)
        outcomes.append((replies.tags, relations(db)))

    assert outcomes[0] == outcomes[1]
    assert proxy.wait_for("kept_replaced")["name"] == "s.v"


def test_a_kept_view_yields_to_an_index_of_a_model_that_is_being_swapped(db, proxy):
    db.sql(VIEW)
    rebuild(proxy)

    rebuild(proxy, "create index if not exists v on s.x (a)")

    assert relations(db) == {"x": "r", "v": "i"}


@pytest.mark.parametrize(
    "text",
    [
        "select 1 into temp v",
        "create temp sequence v",
        "create temp table t (a int); create index v on t (a)",
        "with w as (select 1) insert into v values (1, 'x')",
        "alter table x add constraint v check (a > 0)",
    ],
)
def test_a_kept_view_stays_if_its_name_is_not_needed(db, proxy, text):
    db.sql(VIEW)
    rebuild(proxy)

    succeed(proxy.wire(search_path="s", **AS_DBT), *text.split("; "))

    assert relations(db) == {"x": "r", "v": "v"}


def test_what_depends_on_a_kept_view_yields_too(db, proxy):
    db.sql(f"{VIEW}; create materialized view s.m as table s.v; create index i on s.m (a)")
    rebuild(proxy)

    succeed(
        proxy.wire(**AS_DBT),
        "create materialized view if not exists s.m as select 7 a",
        "create index if not exists i on s.m (a)",
    )

    assert (db.sql("table s.m"), db.indexes("s.m")) == ([(7,)], ["i"])
    assert proxy.wait_for("kept_replaced")["kind"] == "materialized view"


@pytest.mark.parametrize(
    ("client", "texts"),
    [
        ("psql", ["create view s.v as select 1"]),
        ("dbt", ["create view s.untouched as select 1"]),
        ("dbt", ["create view s.x as select 1"]),
        ("dbt", ["create view s.v__dbt_tmp as select 1", "alter view s.v__dbt_tmp rename to x"]),
        ("dbt", ["create or replace view s.v as select 1", "create view s.v as select 2"]),
    ],
)
def test_nothing_else_is_ever_replaced(db, proxy, client, texts):
    db.sql(f"{VIEW}; create view s.untouched as select 1")
    rebuild(proxy)
    wire = proxy.wire(application_name=client)
    succeed(wire, *texts[:-1])

    assert wire.query(texts[-1]).sqlstates == ["42P07"]


def test_a_namesake_later_in_the_search_path_does_not_yield(db, proxy):
    db.sql(VIEW)
    rebuild(proxy)

    succeed(proxy.wire(search_path="public, s", **AS_DBT), "create view v as select 1")

    assert db.sql("table s.v") == [(2, "new")]


def test_a_statement_that_fails_leaves_the_kept_view_in_place(db, proxy):
    db.sql(VIEW)
    rebuild(proxy)

    assert proxy.wire(**AS_DBT).query("create table s.v as select 1 / 0").sqlstates == ["22012"]

    assert relations(db) == {"x": "r", "v": "v"}


def test_the_marker_of_a_kept_view_is_a_comment_on_its_rule(db, proxy):
    """This is a stored format."""
    db.sql(f"""{VIEW}; comment on rule "_RETURN" on s.v is 'ddlgate: kept'""")

    succeed(proxy.wire(**AS_DBT), "create table s.v ()")

    assert relations(db) == {"x": "r", "v": "r"}


SNAPSHOT = """{% snapshot v %}
{{ config(target_schema='shop', unique_key='id', strategy='check', check_cols='all') }}
select id + 10 as id from {{ ref('t') }}
{% endsnapshot %}"""
NEW_V = "select id + 10 as id from {{ ref('t') }}"
RE_CREATE = "create view shop.v as select id + 10 as id from shop.t"


@pytest.mark.parametrize(
    ("files", "relkind"),
    [
        ({"models/v.sql": model("view", NEW_V)}, "v"),
        ({"models/v.sql": model("table", NEW_V)}, "r"),
        ({"models/v.sql": model("incremental", NEW_V)}, "r"),
        ({"models/v.sql": model("materialized_view", NEW_V)}, "m"),
        ({"snapshots/v.sql": SNAPSHOT}, "r"),
        ({"seeds/v.csv": "id\n11\n"}, "r"),
        (
            {"models/u.sql": f"{{{{ config(post_hook='{RE_CREATE}') }}}} table {{{{ ref('t') }}}}"},
            "v",
        ),
    ],
    ids=["view", "table", "incremental", "materialized view", "snapshot", "seed", "hook"],
)
def test_dbt_replaces_a_kept_view_with_whatever_its_model_has_become(
    db, proxy, dbt_project, files, relkind
):
    project = dbt_project({"models/t.sql": model("table", "select 1 as id")})
    project.run(db, "run")
    db.sql("create view shop.v as table shop.t; create view shop.mine as select id from shop.v")
    project.write(files)

    project.run(proxy, "build", threads=1)  # So that the seed comes after t.

    found = relations(db, "shop")
    assert (found["v"], db.value("select id from shop.mine")) == (relkind, 11)
    assert set(found) <= {"t", "u", "v", "mine"}
