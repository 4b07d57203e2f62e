"""VACUUMs that run after dbt has closed the connection: background mode and incremental models."""

import pytest

from support.comparison import succeed
from support.vacuum_setup import (
    WITH_STATUS,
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

BACKGROUND = ("--vacuum-mode", "background", *WITH_STATUS)
INCREMENTAL = ("--vacuum-incremental", *WITH_STATUS)
KEPT_CONNECTIONS = 32

PLAIN_HOOK = {"post_hook": "vacuum {{ this }}"}
LATE_HOOK = {"post_hook": {"sql": "vacuum {{ this }}", "transaction": False}}


def defer(proxy, table):
    """Returns a dbt connection that has been answered."""
    wire = start_query(proxy, f"vacuum {table}", application_name="dbt")
    assert_vacuumed(wire)
    return wire


def test_a_dbt_run_ends_while_all_its_vacuums_still_wait(
    adapter, warehouse, db, start_proxy, dbt_models
):
    models = {"a": PLAIN_HOOK, "b": PLAIN_HOOK, "c": LATE_HOOK, "d": LATE_HOOK}
    project = dbt_models(**models, broken={"post_hook": "vacuum shop.nowhere"})
    create_tables(db, "slow")
    proxy = start_proxy(warehouse, *BACKGROUND)
    obstacle = obstruct(db, "slow")
    running(db, proxy, "vacuum slow")

    project.run(proxy, "run", adapter=adapter, threads=2)

    assert [vacuum.table for vacuum in warehouse.vacuums()] == ["slow"]
    obstacle.close()
    wait_until_free(proxy)
    assert {name: db.vacuum_count(f"shop.{name}") for name in models} == dict.fromkeys(models, 1)
    assert most_at_once(warehouse.vacuums()) == 1
    [failure] = proxy.events("vacuum_failed", level="error")
    assert (failure["node"], failure["sqlstate"]) == ("model.shop.broken", "42P01")


def test_it_runs_on_the_clients_own_connection_once_that_is_closed(db, start_proxy):
    create_tables(db, "shop.t")
    proxy = start_proxy(db, *BACKGROUND)
    wire = defer(proxy, "shop.t")
    assert wire.query("select 1").tags == ["SELECT 1"]
    assert db.vacuums() == []

    wire.close()

    wait_until(lambda: proxy.status()["connections"] == 0, "the kept connection to close")
    assert [(v.pid, v.table, v.outcome) for v in db.vacuums()] == [(wire.pid, "shop.t", "ok")]


def test_past_the_bound_on_kept_connections_dbt_waits_as_usual(db, start_proxy):
    create_tables(db, "slow", "shop.t")
    proxy = start_proxy(db, *BACKGROUND)
    obstacle = obstruct(db, "slow")
    running(db, proxy, "vacuum slow")
    for _ in range(KEPT_CONNECTIONS):
        defer(proxy, "shop.t").close()

    one_too_many = start_query(proxy, "vacuum shop.t", application_name="dbt")

    proxy.wait_for("vacuum_queued", pid=one_too_many.pid)
    assert not one_too_many.has_input()
    obstacle.close()
    assert_vacuumed(one_too_many)
    wait_until_free(proxy)
    assert db.vacuum_count("shop.t") == KEPT_CONNECTIONS + 1
    assert most_at_once(db.vacuums()) == 1

    defer(proxy, "shop.t")
    assert db.vacuum_count("shop.t") == KEPT_CONNECTIONS + 1


@pytest.mark.parametrize(
    ("client", "setup", "table"),
    [
        ("psql", "create table t ()", "public.t"),
        ("dbt", "create table t ()", "t"),
        ("dbt", "create temporary table t ()", "pg_temp.t"),
    ],
)
def test_what_cannot_be_deferred_safely_runs_before_it_is_answered(
    db, start_proxy, client, setup, table
):
    wire = start_proxy(db, *BACKGROUND).wire(application_name=client)
    wire.query(setup)
    assert wire.query(f"vacuum {table}").tags == ["VACUUM"]
    assert [(vacuum.table, vacuum.outcome) for vacuum in db.vacuums()] == [(table, "ok")]


def test_a_kept_connection_that_dies_is_logged_and_the_next_goes_on(db, start_proxy):
    create_tables(db, "slow", "shop.t", "shop.next")
    proxy = start_proxy(db, *BACKGROUND)
    obstacle = obstruct(db, "slow")
    running(db, proxy, "vacuum slow")
    kept = defer(proxy, "shop.t")
    kept.close()
    proxy.wait_for("vacuum_queued", pid=kept.pid)
    behind = queued(proxy, "vacuum shop.next")

    db.admin(f"select pg_terminate_backend({kept.pid})")

    assert "shop.t" in proxy.wait_for("vacuum_failed", level="error", pid=kept.pid)["statement"]
    obstacle.close()
    assert_vacuumed(behind)
    assert db.vacuum_count("shop.t") == 0


def test_each_incremental_model_that_committed_is_vacuumed_once_and_nothing_else(
    adapter, warehouse, db, start_proxy, dbt_models
):
    incremental = {"materialized": "incremental", "unique_key": "id"}
    vacuumed = {
        "appended": {"materialized": "incremental", "incremental_strategy": "append"},
        "replaced": incremental | {"incremental_strategy": "delete+insert"},
        "merged": incremental | {"incremental_strategy": "merge"},
        "with_plain_hook": incremental | PLAIN_HOOK,
        "with_late_hook": incremental | LATE_HOOK,
    }
    if db.cluster.version < 15:  # It has no MERGE.
        del vacuumed["merged"]
    failing = incremental | {"post_hook": "select 1 / 0"}
    project = dbt_models(**vacuumed, failing=failing, whole={}, seen={"materialized": "view"})
    project.write({"seeds/sown.csv": "id\n1\n"})
    # With its table there already, a model's first run is an incremental one.
    create_tables(db, *(f"shop.{name}" for name in [*vacuumed, "failing", "whole", "sown"]))
    proxy = start_proxy(warehouse, *INCREMENTAL)

    errors = project.run(proxy, "build", adapter=adapter, check=False).errors

    assert list(errors) == ["failing"], errors
    wait_until_free(proxy)
    vacuums = warehouse.vacuums()
    assert sorted((v.table, v.outcome) for v in vacuums) == sorted(
        (f"shop.{name}", "ok") for name in vacuumed
    )
    assert most_at_once(vacuums) == 1


@pytest.mark.parametrize(
    ("options", "client", "ending", "expected"),
    [
        (INCREMENTAL, "dbt", "commit", 1),
        (INCREMENTAL, "dbt", "rollback", 0),
        (INCREMENTAL, "dbt", "select 'left open'", 0),
        (INCREMENTAL, "psql", "commit", 0),
        (WITH_STATUS, "dbt", "commit", 0),
    ],
    ids=["committed", "rolled_back", "left_open", "not_dbt", "option_off"],
)
def test_only_a_committed_increment_is_vacuumed(db, start_proxy, options, client, ending, expected):
    create_tables(db, "shop.t")
    proxy = start_proxy(db, *options)
    with proxy.wire(application_name=client) as wire:
        wire.query('begin; create temporary table "t__dbt_tmp120000000000" as select 1 as id')
        increment = wire.query(
            'delete from "shop"."t" where id in (select id from "t__dbt_tmp120000000000");'
            'insert into "shop"."t" ("id") (select "id" from "t__dbt_tmp120000000000")'
        )
        assert increment.tags == ["DELETE 1", "INSERT 0 1"]
        wire.query(ending)
        assert db.vacuums() == []
    wait_until(lambda: proxy.status()["connections"] == 0, "the kept connection to close")
    assert db.vacuum_count("shop.t") == expected


def test_the_batches_of_one_model_share_a_vacuum_that_has_not_started(db, start_proxy):
    create_tables(db, "shop.t")
    proxy = start_proxy(db, *INCREMENTAL)
    with obstruct(db, "shop.t"):
        for day in range(1, 6):
            staging = f"t__dbt_tmp_2027010{day}120000"
            with proxy.wire(application_name="dbt") as wire:
                wire.query(f"begin; create temporary table {staging} as select 1")
                wire.query(f"insert into shop.t select * from {staging}; commit")
            proxy.wait_for("vacuum_started")
    wait_until_free(proxy)
    # The first was already running when the others committed.
    assert db.vacuum_count("shop.t") == 2


@pytest.mark.parametrize(
    "texts",
    [
        ["vacuum analyze shop.t"],
        ["vacuum (verbose false, analyse) shop.t (id)"],
        ["begin", "vacuum full analyze shop.u, shop.t", "commit"],
    ],
    ids=["alone", "in parentheses", "in a transaction"],
)
def test_the_analyze_of_a_background_vacuum_runs_at_once(db, start_proxy, send, texts):
    create_tables(db, "shop.t", "shop.u")
    wire = start_proxy(db, *BACKGROUND).wire(application_name="dbt")

    assert "VACUUM" in succeed(wire, *texts, send=send).tags

    assert db.sql("select attname from pg_stats where tablename = 't'") == [("id",)]
    assert db.vacuums() == []


@pytest.mark.needs_postgres(15)
def test_a_microbatch_model_is_vacuumed_whatever_its_batch_size(db, start_proxy, dbt_project):
    sizes = ["hour", "day", "month", "year"]
    model = """{{{{ config(materialized='incremental', incremental_strategy='microbatch',
        unique_key='id', event_time='at', begin='2024-01-31', batch_size='{}') }}}}
        select 1 as id, timestamp '2024-01-31 23:00' as at"""
    project = dbt_project({f"models/by_{size}.sql": model.format(size) for size in sizes})
    create_tables(db, *(f"shop.by_{size}" for size in sizes))
    proxy = start_proxy(db, *INCREMENTAL)

    period = [
        "--event-time-start",
        "2024-01-31 22:00:00",
        "--event-time-end",
        "2024-01-31 23:00:00",
    ]
    project.run(proxy, "run", *period)

    wait_until_free(proxy)
    assert {vacuum.table for vacuum in db.vacuums()} == {f"shop.by_{size}" for size in sizes}
