"""A table that dbt builds has statistics before anything reads it."""

import pytest

from support import messages
from support.comparison import succeed
from support.rebuild import OLD, rebuild, try_to_read, up_to_commit
from support.swap import AS_DBT

SOME_ROWS = "select n as id from generate_series(1, 100) as n"


def analyzed(db):
    rows = db.sql("select distinct tablename from pg_stats where schemaname in ('shop', 's')")
    return sorted(name for (name,) in rows)


def analyze_count(db, table="s.x"):
    """Once the backends have gone, since they report as they leave."""
    others = "select pid from pg_stat_activity where datname = current_database()"
    for (pid,) in db.admin(f"{others} and application_name = 'dbt'"):
        db.wait_until_ended(pid)
    return db.value("select pg_stat_get_analyze_count(%s::regclass)", [table])


@pytest.mark.parametrize("autocommit", [False, True])
def test_dbts_tables_have_statistics_only_through_the_proxy(db, proxy, dbt_project, autocommit):
    kinds = {"t": "table", "i": "incremental", "m": "materialized_view", "v": "view"}
    project = dbt_project(
        {
            f"models/{name}.sql": f"{{{{ config(materialized='{kind}') }}}} {SOME_ROWS}"
            for name, kind in kinds.items()
        }
    )
    project.run(db, "run", autocommit=autocommit)
    assert analyzed(db) == []

    project.run(proxy, "run", "--full-refresh", autocommit=autocommit)
    assert analyzed(db) == ["i", "m", "t"]

    db.sql("drop schema shop cascade")
    project.run(proxy, "run", autocommit=autocommit)
    assert analyzed(db) == ["i", "m", "t"]

    project.run(proxy, "run", "--select", "i", autocommit=autocommit)
    assert "i__dbt_tmp" in proxy.events("analyzed")[-1]["table"]


def test_a_staging_table_has_statistics_at_once(proxy, send):
    texts = [
        f"create temporary table x__dbt_tmp134501123456 as {SOME_ROWS}",
        "select n_distinct from pg_stats where tablename = 'x__dbt_tmp134501123456'",
    ]

    assert succeed(proxy.wire(**AS_DBT), *texts, send=send).rows == [(b"-1",)]


@pytest.mark.parametrize("hooks", [[], ["analyze s.x"], ["table s.x"]], ids=str)
def test_the_table_is_analyzed_once(db, proxy, send, hooks):
    db.sql(OLD)

    rebuild(proxy, *hooks, send=send)

    assert (analyzed(db), analyze_count(db)) == (["x"], 1)


def test_an_expression_index_of_a_hook_gets_statistics_too(db, proxy):
    db.sql(OLD)

    rebuild(proxy, "create index doubled on s.x ((a * 2))")

    assert analyzed(db) == ["doubled", "x"]


@pytest.fixture
def gated_hook(db):
    """A hook's index whose expression, when ANALYZE evaluates it, waits for advisory lock 1."""
    db.sql(
        f"{OLD}; create function s.gate(a int) returns int language plpgsql immutable as $$ begin"
        " if current_query() like '%ANALYZE%' then perform pg_advisory_lock_shared(1); end if;"
        " return a; end $$"
    )
    succeed(db.wire(), "select pg_advisory_lock(1)")
    return "create index on s.x (s.gate(a))"


def test_readers_go_on_while_it_runs_and_a_cancel_ends_it(db, proxy, gated_hook):
    wire = up_to_commit(proxy, gated_hook)
    wire.send(messages.query("commit"))
    db.wait_until_blocked(wire.pid)
    assert try_to_read(db).rows == [(b"1", b"old")]

    wire.cancel()

    assert wire.read_until().sqlstates == ["57014"]


@pytest.mark.parametrize(
    ("setting", "sqlstate"), [("lock_timeout", "55P03"), ("statement_timeout", "57014")]
)
def test_one_that_times_out_is_undone_and_the_model_goes_on(
    db, proxy, gated_hook, setting, sqlstate
):
    rebuild(proxy, gated_hook, parameters={setting: "1000"})

    assert (db.value("select b from s.x"), analyzed(db)) == ("new", [])
    assert proxy.wait_for("rewrite_skipped")["sqlstate"] == sqlstate


def test_the_rule_can_be_disabled(db, start_proxy):
    db.sql(OLD)

    rebuild(start_proxy(db, "--disable", "analyze"))

    assert analyzed(db) == []


def test_it_does_not_pause_as_the_roles_vacuums_do(db, proxy):
    db.sql(OLD)
    slow = {"vacuum_cost_delay": "100", "vacuum_cost_limit": "1", "statement_timeout": "20s"}

    wire = up_to_commit(proxy, query="select generate_series(1, 100000) as a", parameters=slow)

    assert succeed(wire, "commit", "show vacuum_cost_delay").rows == [(b"100ms",)]
    assert analyzed(db) == ["x"]
