"""--vacuum-slots and --vacuum-wait-limit, within one process and across replicas."""

import pytest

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

LONG_NAME = "n" * 63


@pytest.fixture(params=["one_process", "two_replicas"])
def start_pair(request, start_proxy, start_replica):
    """Returns two ways in that share a mutex."""

    def start(upstream, *options):
        if request.param == "one_process":
            return [start_proxy(upstream, *WITH_STATUS, *options)] * 2
        return [start_replica(upstream, *options) for _ in range(2)]

    return start


def test_dbt_fills_the_slots_and_no_more(adapter, warehouse, db, start_proxy, dbt_models):
    tables = [f"shop.old_{number}" for number in range(4)]
    create_tables(db, *tables)
    project = dbt_models(**{f"m{n}": {"post_hook": f"vacuum {t}"} for n, t in enumerate(tables)})
    if adapter == "redshift":
        warehouse.configure(vacuum_slots=len(tables))
    proxy = start_proxy(warehouse, "--vacuum-slots", 2)
    obstacle = obstruct(db, *tables)

    run = project.start(proxy, "run", adapter=adapter)
    proxy.wait_for("vacuum_queued", count=2, timeout=120)
    wait_until(lambda: len(db.blocked()) == 2, "two VACUUMs to run")
    obstacle.close()
    run.wait()

    assert [db.vacuum_count(table) for table in tables] == [1] * len(tables)
    assert most_at_once(warehouse.vacuums()) == 2


def test_dbt_gives_up_at_the_wait_limit_and_is_told_for_whom(
    adapter, warehouse, db, start_proxy, dbt_models
):
    create_tables(db, "shop.slow")
    project = dbt_models(late={"post_hook": {"sql": "vacuum {{ this }}", "transaction": False}})
    proxy = start_proxy(warehouse, "--vacuum-wait-limit", "200ms")
    obstacle = obstruct(db, "shop.slow")
    holder = running(db, proxy, "vacuum shop.slow")

    errors = project.run(proxy, "run", adapter=adapter, check=False).errors

    assert "--vacuum-wait-limit" in errors["late"]
    assert f"shop.slow by pid {holder.pid}" in errors["late"]
    obstacle.close()
    assert_vacuumed(holder)
    assert [vacuum.table for vacuum in warehouse.vacuums()] == ["shop.slow"]


def test_a_third_waits_for_either_of_two_slots(db, start_pair):
    create_tables(db, "a", "b", "c")
    here, there = start_pair(db, "--vacuum-slots", 2)
    obstacles = [obstruct(db, table) for table in "ab"]
    first, second = running(db, here, "vacuum a"), running(db, there, "vacuum b")
    third = queued(here, "vacuum c")

    obstacles[1].close()
    assert_vacuumed(second, third)
    obstacles[0].close()
    assert_vacuumed(first)
    assert most_at_once(db.vacuums()) == 2


def test_one_table_takes_turns_however_it_is_spelled(db, start_pair):
    create_tables(db, "shop.t", "shop.other", f"shop.{LONG_NAME}")
    db.admin(f"alter database {db.dbname} set search_path = shop")
    here, there = start_pair(db, "--vacuum-slots", 2)
    spellings = [
        ("shop.t", "SHOP.T"),
        ("shop.t", '"shop" . /* the same */ "t"'),
        ("shop.t", f"{db.dbname}.shop.t"),
        ("shop.t", "t"),
        ("t", "shop.t"),
        ("shop.t", r'shop.U&"\0074"'),
        ("shop.t", "(analyze) shop.t (id)"),
        ("shop.t", "shop.other, shop.t"),
        (f"shop.{LONG_NAME}", f"shop.{LONG_NAME}_cut_off"),
    ]
    for one, another in spellings:
        obstacle = obstruct(db, one)
        wires = running(db, here, f"vacuum {one}"), queued(there, f"vacuum {another}")
        obstacle.close()
        assert_vacuumed(*wires)
    assert len(db.vacuums()) == 2 * len(spellings)
    assert most_at_once(db.vacuums()) == 1


def test_a_waiter_held_only_by_its_table_is_passed_over(db, start_pair):
    create_tables(db, "shop.t", "public.t")
    here, there = start_pair(db, "--vacuum-slots", 2)
    obstacle = obstruct(db, "shop.t")
    holder = running(db, here, "vacuum shop.t")
    waiters = [queued(there, "vacuum shop.t") for _ in range(2)]

    assert_vacuumed(start_query(there, "vacuum public.t"))

    assert [v.pid for v in db.vacuums() if v.table == "shop.t"] == [holder.pid]
    obstacle.close()
    assert_vacuumed(holder, *waiters)
    assert [v.pid for v in db.vacuums() if v.table == "shop.t"] == [
        wire.pid for wire in (holder, *waiters)
    ]


def test_a_vacuum_of_no_table_runs_alone_and_is_not_overtaken(db, start_pair):
    create_tables(db, "a", "b")
    here, there = start_pair(db, "--vacuum-slots", 3)
    obstacle = obstruct(db, "a")
    wires = running(db, here, "vacuum a"), queued(there, "vacuum"), queued(here, "vacuum b")

    obstacle.close()

    assert_vacuumed(*wires)
    assert [vacuum.table for vacuum in db.vacuums()] == ["a", None, "b"]
    assert most_at_once(db.vacuums()) == 1


@pytest.mark.parametrize("protocol", ["query", "extended"])
def test_the_wait_limit_names_the_holder_and_the_connection_goes_on(db, start_pair, protocol):
    create_tables(db, "shop.slow", "shop.t")
    here, there = start_pair(db, "--vacuum-wait-limit", "1s")
    obstacle = obstruct(db, "shop.slow")
    holder = running(db, here, "vacuum shop.slow")
    ask = getattr(there.wire(), protocol)

    [error] = ask("vacuum shop.t").errors

    assert error["C"] == "55P03"
    assert f"shop.slow by pid {holder.pid}" in error["M"]
    assert db.vacuum_count("shop.t") == 0
    obstacle.close()
    assert_vacuumed(holder)
    assert ask("vacuum shop.t").tags == ["VACUUM"]
    wait_until_free(there)


def test_the_wait_limit_names_the_holder_of_the_table_and_not_of_another_slot(db, start_pair):
    create_tables(db, "shop.unrelated", "shop.t")
    here, there = start_pair(db, "--vacuum-slots", 3, "--vacuum-wait-limit", "1s")
    obstacle = obstruct(db, "shop.unrelated", "shop.t")
    running(db, here, "vacuum shop.unrelated")
    holder = running(db, here, "vacuum shop.t")

    [error] = there.wire().query("vacuum shop.t").errors

    obstacle.close()
    assert f"shop.t by pid {holder.pid}" in error["M"]


def test_the_wait_limit_bounds_retrying(db, fake_redshift, start_proxy):
    create_tables(db, "slow", "t")
    proxy = start_proxy(fake_redshift, "--vacuum-wait-limit", "1s", *WITH_STATUS)
    obstruct(db, "slow")
    running(db, fake_redshift, "vacuum slow")

    [error] = proxy.wire().extended("vacuum t").errors

    assert error["C"] == "55P03"
    assert "a VACUUM that did not come through ddlgate" in error["M"]
    assert len(fake_redshift.refusals("collision")) > 1
    wait_until_free(proxy)
