"""The audit judges when the run ends, however its connections are arranged."""

import pytest

from support.comparison import succeed
from support.losses import end_run, losses, reported, run_script, script_of
from support.pgbouncer import transaction_pooler
from support.postgres import program
from support.rebuild import OLD, build, drop_backup, rebuild, statements
from support.swap import AS_DBT
from support.wait import wait_until

INDEXED = f"{OLD}; create index i on s.x (a); create index j on s.x (b)"
MAKE_I = "create index i on s.x (a)"
LOST_J = [("index_missing", "index", "s.j")]
HTTP = ("--http", "127.0.0.1:0")


@pytest.fixture
def timed(start_proxy, db, clock):
    """A proxy whose clock the test moves."""
    return start_proxy(db, *HTTP, env=clock.env)


def wait_until_closed(proxy, remaining=0):
    wait_until(lambda: proxy.metrics()["ddlgate_connections"] == remaining, "connections to end")


def test_a_service_judges_after_a_quiet_spell_and_keeps_no_connection(db, timed, clock):
    db.sql(INDEXED)
    rebuild(timed)
    wait_until_closed(timed)
    clock.advance(timed, 1)
    assert reported(timed) == []
    timed.sql(MAKE_I, **AS_DBT)
    wait_until_closed(timed)

    clock.advance(timed, 6)

    timed.wait_for("restore_script")
    assert timed.metrics()["ddlgate_indexes_missing_total"] == 1
    assert losses(timed) == LOST_J


def test_a_run_is_not_quiet_while_a_model_works(db, timed, clock):
    db.sql(INDEXED)
    slow = timed.wire(**AS_DBT)
    succeed(slow, "begin")
    rebuild(timed)
    wait_until_closed(timed, remaining=1)

    clock.advance(timed, 600)
    succeed(slow, MAKE_I, "commit")

    assert losses(timed) == LOST_J


def test_a_run_that_never_falls_quiet_is_judged_after_an_hour(db, timed, clock):
    db.sql(INDEXED)
    succeed(timed.wire(**AS_DBT), "begin")
    succeed(timed.wire(**AS_DBT), *statements(MAKE_I))

    clock.advance(timed, 3601)

    timed.wait_for("restore_script")
    assert reported(timed) == LOST_J


def test_a_client_that_never_leaves_is_checked_while_idle(db, timed, clock, send):
    db.sql(INDEXED)
    wire = timed.wire(**AS_DBT)
    succeed(wire, *statements(), "reset all", MAKE_I, "set timezone = 'Asia/Tokyo'", send=send)

    clock.advance(timed, 6)

    timed.wait_for("restore_script")
    assert reported(timed) == LOST_J
    replies = wire.query("show timezone")
    assert (replies.rows, replies.notices) == ([(b"Asia/Tokyo",)], [])


def test_a_pooler_may_sit_in_front(db, timed, clock):
    db.sql(INDEXED)
    with transaction_pooler(timed) as pooler:
        rebuild(pooler)
        pooler.sql(MAKE_I, **AS_DBT)
        clock.advance(timed, 6)

        timed.wait_for("restore_script")

    assert losses(timed) == LOST_J


def test_a_pooler_may_sit_behind(db, start_proxy):
    db.sql(INDEXED)
    with transaction_pooler(db) as pooler:
        proxy = start_proxy(pooler)
        rebuild(proxy)
        proxy.sql(MAKE_I, **AS_DBT)

        assert losses(proxy) == LOST_J


def test_a_long_list_does_not_stop_drop_database(cluster, start_proxy):
    db = cluster.create_database()
    db.sql(OLD + "".join(f"; create index on s.x ((a + {n}))" for n in range(100)))
    proxy = start_proxy(db)
    rebuild(proxy)

    cluster.sql(f"drop database {db.dbname}")

    end_run(proxy)
    assert proxy.events("restore_script")[0]["objects"] == 100


def test_a_connection_that_waits_for_the_next_holds_nothing_and_makes_way(db, timed):
    db.sql(OLD + "".join(f"; create index on s.x ((a + {n}))" for n in range(100)))
    rebuild(timed, "select pg_advisory_lock(7)")

    for _ in range(5):
        timed.sql("select pg_advisory_lock(7)", **AS_DBT)
    timed.wire(**AS_DBT)

    wait_until_closed(timed, remaining=1)
    end_run(timed)
    assert timed.events("restore_script")[0]["objects"] == 100


def test_what_could_not_be_checked_is_judged_with_the_next_run(db, timed, clock):
    db.sql(INDEXED)
    wire = timed.wire(**AS_DBT)
    succeed(wire, *statements(MAKE_I))
    db.admin(f"select pg_terminate_backend({wire.pid})")
    wait_until_closed(timed)
    clock.advance(timed, 6)
    assert timed.wait_for("check_skipped")["count"] == 2

    timed.sql("select 1", **AS_DBT)
    end_run(timed)

    assert [event["name"] for event in timed.events("index_missing")] == ["s.j"]


def test_the_sessions_settings_raise_no_alarm(db, proxy):
    hook = (
        "create index i on s.x (a) where t > '2020-02-01 00:00Z' and f > 0.1234567890123456::float8"
    )
    query = "select 1 a, now() t, 1::float8 f"
    db.sql(f"create schema s; create table s.x as {query}; {hook}")
    changes = "set timezone = 'Asia/Tokyo'; set datestyle = 'German'; set extra_float_digits = -5"

    rebuild(proxy, hook, changes, "set quote_all_identifiers = on", query=query)

    assert losses(proxy) == []


KEY = 'alter table s.x add constraint "K k" unique (a)'
PARTIAL = "create index if not exists i on s.x (b) where b > 'a'"
EITHER_WAY = pytest.mark.parametrize("detour", [[], ["select 1"]], ids=["short way", "long way"])


def rebuild_after(proxy, detour, *hooks, kind="table"):
    create, *renames = build(kind=kind)
    texts = ["begin", create, *detour, *renames, *hooks, "commit", drop_backup()]
    succeed(proxy.wire(**AS_DBT), *texts)


@EITHER_WAY
@pytest.mark.parametrize(
    ("old", "hooks"),
    [
        (KEY, ['alter table s.x add constraint "K k" unique (b)']),
        (KEY, ['create unique index "K k" on s.x (a)']),
        ("alter table s.x add primary key (a)", ["alter table s.x add primary key (a, b)"]),
        (PARTIAL, [PARTIAL, "alter table s.x alter b type varchar(9)"]),
        ("create index x_key_idx on s.x (a)", ["create index x_key_idx on s.x (a, b)"]),
    ],
    ids=["key", "key to index", "primary key", "retyped later", "index"],
)
def test_what_a_hook_redefines_under_its_name_is_no_loss(db, proxy, detour, old, hooks):
    db.sql(f"{OLD}; {old}")

    rebuild_after(proxy, detour, *hooks)

    assert losses(proxy) == []


@EITHER_WAY
def test_a_name_that_the_server_chose_twice_hides_no_loss(db, proxy, detour):
    db.sql(f"{OLD}; create unique index on s.x (a)")

    rebuild_after(proxy, detour, "create index on s.x (a)")

    assert losses(proxy) == [("index_missing", "index", "s.x_a_idx")]


@EITHER_WAY
def test_a_view_on_the_index_of_a_key_that_comes_back_is_missed(db, proxy, detour):
    key = "alter table s.x add constraint k unique (a)"
    db.sql(f"{OLD}; {key}; create view s.v as select pg_relation_size('s.k')")

    rebuild_after(proxy, detour, key)

    assert losses(proxy) == [("cascade_dropped", "view", "s.v")]


@EITHER_WAY
def test_a_materialized_view_misses_only_what_it_can_have(db, proxy, detour):
    db.sql(f"{OLD}; {KEY}; create index j on s.x (b); create sequence s.q owned by s.x.a")

    rebuild_after(proxy, detour, kind="materialized view")

    assert losses(proxy) == LOST_J
    run_script(db, script_of(proxy))
    assert db.value("select to_regclass('s.j')::text") == "s.j"


def test_views_and_policies_that_are_kept_are_no_loss(db, proxy):
    db.sql(f"""{OLD}; create view s.v as table s.x; create materialized view s.m as table s.v;
        grant select on s.v to public; alter table s.x enable row level security;
        create policy p on s.x using (true)""")

    rebuild(proxy)

    assert losses(proxy) == []


@pytest.mark.parametrize(
    "replacement",
    [
        ["create view s.v__dbt_tmp as table s.x", "alter table s.v__dbt_tmp rename to v"],
        ["create table s.v as table s.x"],
    ],
    ids=["by a view", "by a table"],
)
def test_a_kept_view_that_dbt_replaces_loses_only_what_was_on_it(db, proxy, replacement):
    db.sql(f"""{OLD}; create view s.v as table s.x; grant select on s.v to public;
        create materialized view s.m as table s.v; create view s.w as table s.v""")
    rebuild(proxy)

    succeed(proxy.wire(**AS_DBT), "begin", *replacement, "commit")

    assert losses(proxy) == [
        ("cascade_dropped", "materialized view", "s.m"),
        ("object_missing", "grant", "SELECT on s.v to PUBLIC"),
    ]


def test_a_table_that_is_dropped_for_good_takes_its_own_parts_quietly(db, proxy):
    db.sql(f"{INDEXED}; create view s.v as table s.x")

    succeed(proxy.wire(**AS_DBT), "drop table s.x cascade")

    assert losses(proxy) == [("cascade_dropped", "view", "s.v")]


def test_a_busy_table_under_a_view_does_not_hold_up_the_swap(db, start_proxy):
    db.sql(f"{OLD}; create table s.y (n int); create view s.v as select * from s.x, s.y")
    proxy = start_proxy(db, "--disable", "keep-views")
    wire = proxy.wire(**AS_DBT)

    with db.locked("s.y", "access exclusive"):
        succeed(wire, "begin", *build(), "commit")
    succeed(wire, drop_backup())

    assert losses(proxy) == [("cascade_dropped", "view", "s.v")]
    assert proxy.events("restore_script")[0]["objects"] == 1


@pytest.mark.parametrize(("disabled", "kinds"), [("audit", ["view"]), ("cascade", ["index"] * 2)])
def test_each_rule_can_be_disabled_alone(db, start_proxy, disabled, kinds):
    db.sql(f"{INDEXED}; create view s.v as table s.x")
    proxy = start_proxy(db, "--disable", f"keep-views,{disabled}")

    rebuild(proxy)

    assert [kind for _, kind, _ in losses(proxy)] == kinds


def psql_script(*sessions):
    """A command that runs each list of statements in a psql of its own."""
    psql = f'{program("psql")} -Xq -v ON_ERROR_STOP=1 -h "$DDLGATE_HOST" -p "$DDLGATE_PORT"'
    lines = [f"{psql} <<'END'\n{';'.join(session)};\nEND" for session in sessions]
    return ["--", "sh", "-ec", "\n".join(lines)]


@pytest.mark.parametrize(
    ("options", "status"),
    [
        ([], 0),
        (["--strict"], 1),
        (["--strict", "--allow-loss", "index,grant"], 1),
        (["--strict", "--allow-loss", "INDEX, materialized view", "--allow-loss", "grant"], 0),
        (["--strict", "--allow-loss", "grant,index,materialized_view"], 0),
    ],
)
def test_strict_fails_on_any_kind_that_is_not_allowed(db, launch, options, status):
    db.sql(f"{INDEXED}; grant select on s.x to public; create materialized view s.m as table s.x")

    run = launch(*options, *psql_script(statements()))

    assert run.wait() == status
    assert "4 objects were lost" in run.output()
    assert f"run this on the database {db.dbname}: psql -f " in run.output()


def test_exec_judges_only_when_its_command_ends(db, launch):
    db.sql(INDEXED)

    run = launch("--strict", *psql_script(statements(MAKE_I), ["create index on s.x (b)"]))

    assert run.wait() == 0
    assert "lost" not in run.output()


def test_an_unknown_kind_is_refused_with_the_list(launch):
    run = launch("--allow-loss", "index,views", "true")

    assert run.wait() == 2
    assert '"index,views": the kinds are index, constraint, foreign-key' in run.output()
