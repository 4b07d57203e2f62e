"""Transactions that change one catalog row, or lock the same tables, at once."""

import pytest

from support.jobs import Build, closed, wait_until_blocked, wait_until_unlocked
from support.wait import TIMEOUT

USAGE = "grant usage on schema shop to pg_monitor"
SELECT = "grant select on all tables in schema shop to pg_monitor"
RACES = {"XX000", "23505", "40P01"}


@pytest.fixture
def db(db):
    db.sql("create table shop.other (id int)")
    return db


@pytest.fixture(params=["direct", "proxied"])
def route(request, db):
    return db if request.param == "direct" else request.getfixturevalue("proxy")


def assert_fails_only_directly(route, db, sqlstates):
    if route is db:
        assert RACES & set(sqlstates)
    else:
        assert sqlstates == []
        assert route.events("rewrite_skipped") == []


def ungranted(db):
    return db.sql(
        "select relname from pg_class where relnamespace = 'shop'::regnamespace"
        " and relkind in ('r', 'v') and not has_table_privilege('pg_monitor', oid, 'select')"
    )


@pytest.mark.parametrize(
    "hook",
    [
        USAGE,
        SELECT,
        f"{USAGE}; {SELECT}",
        "grant all privileges on all tables in schema shop, public to public, pg_monitor",
        f"{SELECT} with grant option",
        "revoke all on all tables in schema shop from public",
        "grant select on shop.orders to pg_monitor",
        "create schema if not exists audit",
        "create extension if not exists citext",
        "create table if not exists shop.audit (id int)",
        "create sequence if not exists shop.ids",
        "create index if not exists orders_id on shop.orders (id)",
        "create or replace view shop.v as select 1",
        "create or replace function shop.f() returns int language sql as 'select 1'",
        "alter default privileges in schema shop grant select on tables to pg_monitor",
        "alter default privileges grant select on tables to pg_monitor",
    ],
)
def test_two_models_run_one_hook(db, route, background, hook):
    first, second = Build(route, "a"), Build(route, "b")
    assert first.run("BEGIN", hook) == []
    waiter = background(second.run, "BEGIN", hook, "COMMIT")
    db.wait_until_blocked()
    assert_fails_only_directly(route, db, first.run("COMMIT") + waiter.result(TIMEOUT))
    wait_until_unlocked(db)


@pytest.mark.parametrize(
    "hook",
    [
        USAGE,
        SELECT,
        "create schema if not exists shop",
        "create table if not exists shop.orders (id int)",
        "create extension if not exists plpgsql",
    ],
)
def test_a_hook_that_changes_nothing_makes_nobody_wait(db, proxy, hook):
    db.sql(f"{USAGE}; {SELECT}")
    assert Build(proxy, "a").run("BEGIN", hook) + Build(proxy, "b").run("BEGIN", hook) == []


def test_swaps_do_not_wait_for_each_other(proxy):
    for build in (Build(proxy), Build(proxy, "other")):
        assert build.create() + build.rename() + build.run("select 'forces the swap'") == []


@pytest.mark.parametrize(
    "change",
    [
        lambda build: build.rebuild(),
        lambda build: build.run(f"truncate {build.this}"),
        lambda build: build.run(f"alter table {build.this} add note text"),
        lambda build: build.run(f"drop table {build.this} cascade"),
    ],
    ids=["swap", "truncate", "alter", "drop"],
)
def test_a_table_changes_during_a_grant_on_all(db, route, background, change):
    granting = Build(route, "a")
    assert granting.run("BEGIN", SELECT) == []
    waiter = background(change, Build(route))
    db.wait_until_blocked()
    assert_fails_only_directly(route, db, granting.run("COMMIT") + waiter.result(TIMEOUT))


def test_a_kept_view_in_another_schema_changes_during_a_grant(db, proxy, background):
    db.sql("create schema bi; create view bi.v as table shop.orders")
    granting = Build(proxy, "a")
    assert granting.run("BEGIN", SELECT.replace("shop", "bi")) == []
    waiter = background(Build(proxy).rebuild)
    db.wait_until_blocked()
    assert granting.run("COMMIT") + waiter.result(TIMEOUT) == []
    assert db.sql("table bi.v") == [(1,)]
    assert proxy.wait_for("catalog_waited")["object"] == "bi"


def test_grants_after_forced_swaps(db, route, background):
    db.sql(SELECT)
    builds = [Build(route), Build(route, "other")]
    for build in builds:
        assert build.create() + build.rename() + build.run(f"select from {build.this}") == []
    ends = [background(build.run, USAGE, SELECT, "COMMIT") for build in builds]
    assert_fails_only_directly(route, db, ends[0].result(TIMEOUT) + ends[1].result(TIMEOUT))
    assert route is db or ungranted(db) == []


def test_a_grant_goes_ahead_of_a_swap_that_waits_for_it(db, route, background):
    reading, swapping = Build(route, "other"), Build(route)
    assert reading.create(f"as table {swapping.this}") + swapping.create() == []
    swap = background(swapping.finish)
    db.wait_until_blocked() if route is db else route.wait_for("swap_waiting")
    assert reading.rename() + reading.run(SELECT, "COMMIT") + swap.result(TIMEOUT) == []


@pytest.mark.parametrize("hook", [USAGE, SELECT, f"{SELECT} with grant option"])
def test_a_granting_model_waits_for_a_reader_that_swaps(db, route, background, hook):
    reading, granting = Build(route, "other"), Build(route)
    assert reading.create(f"as table {granting.this}") + granting.create() == []
    grant = background(lambda: granting.rename() + granting.run(hook, "COMMIT"))
    db.wait_until_blocked() if route is db else route.wait_for("swap_waiting")
    assert reading.rename() + reading.run(hook, "COMMIT") + grant.result(TIMEOUT) == []
    assert db.sql("table shop.orders") == [(1,)]


@pytest.mark.parametrize(
    "grant",
    [
        "grant select on all tables in schema missing to pg_monitor",
        "grant select on all tables in schema shop to nobody",
        "grant execute on all tables in schema shop to pg_monitor",
        "grant nonsense on schema shop to pg_monitor",
        "grant usage on schema information_schema to pg_monitor",
        'GRANT Select, INSERT ON ALL TABLES IN SCHEMA "shop" TO GROUP pg_monitor, PUBLIC',
        "grant all on all tables in schema shop to current_user",
        "grant all on schema shop, shop to pg_monitor",
        "grant select (id) on all tables in schema shop to pg_monitor",
        "revoke select on all tables in schema shop from pg_monitor",
    ],
)
def test_a_grant_has_the_servers_own_result(db, proxy, send, grant):
    db.sql("grant select on shop.orders to pg_monitor, public")
    privileges = (
        "select acl::text from (select relname, unnest(relacl) from pg_class"
        " where relnamespace = 'shop'::regnamespace union all"
        " select nspname, unnest(nspacl) from pg_namespace) as acl order by 1"
    )

    def outcome(endpoint):
        wire = endpoint.wire(application_name="dbt")
        wire.query("begin")
        replies = send(wire, grant).comparable()
        rows = wire.query(privileges).rows
        wire.query("rollback")
        return replies, rows

    assert outcome(proxy) == outcome(db)


@pytest.fixture
def parents(db):
    db.sql(";".join(f"create table shop.{name} (id int primary key)" for name in "pqrs"))


def test_contracts_name_their_parents_in_opposite_orders(db, parents, route, background):
    def contract(name, order):
        build = Build(route, name)
        keys = ", ".join(f"{parent} int references shop.{parent}" for parent in order)
        return background(lambda: build.create(f"({keys})") or build.run("COMMIT"))

    with db.locked("shop.r, shop.s", "row exclusive"):
        builds = [contract("a", "prq"), contract("b", "qsp")]
        wait_until_blocked(db, 2)
    assert_fails_only_directly(route, db, builds[0].result(TIMEOUT) + builds[1].result(TIMEOUT))


def test_two_backups_lose_the_constraints_between_them(db, route, background):
    """As dbt_constraints does it, ahead of dropping each."""
    db.sql(
        "create table shop.parent__dbt_backup (id int constraint pk primary key);"
        "create table shop.child__dbt_backup"
        " (id int constraint fk references shop.parent__dbt_backup)"
    )

    def drop(name, constraint):
        sql = f"ALTER TABLE shop.{name}__dbt_backup DROP CONSTRAINT IF EXISTS {constraint} CASCADE"
        return background(Build(route, name).run, sql)

    with closed(db, "shop.parent__dbt_backup, shop.child__dbt_backup"):
        drops = [drop("parent", "pk"), drop("child", "fk")]
        wait_until_blocked(db, 2)
    assert_fails_only_directly(route, db, drops[0].result(TIMEOUT) + drops[1].result(TIMEOUT))


@pytest.mark.parametrize(("autocommit", "runs"), [(False, 3), (True, 2)])
def test_twelve_models_with_the_common_hooks(db, proxy, dbt_project, autocommit, runs):
    kinds = ["table", "table", "view", "incremental"] * 3
    config = f"post_hook={[USAGE, SELECT]}"
    project = dbt_project(
        {
            f"models/m{number}.sql": f"{{{{ config(materialized='{kind}', {config}) }}}} select 1 a"
            for number, kind in enumerate(kinds)
        }
    )
    for _ in range(runs):
        project.run(proxy, "run", threads=8, autocommit=autocommit)
        assert ungranted(db) == []
        assert db.value("select has_schema_privilege('pg_monitor', 'shop', 'usage')")
    assert proxy.events("rewrite_skipped") == []
