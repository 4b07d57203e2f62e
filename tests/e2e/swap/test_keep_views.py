"""Views on a rebuilt relation read the new one."""

import threading

import pytest

from support import messages
from support.comparison import succeed
from support.rebuild import OLD, build, drop_backup, reading, rebuild, start_commit, up_to_commit
from support.swap import AS_DBT
from support.views import VIEW, model, relations

DESCRIBE = """
    select c.oid, relowner, relacl::text, reloptions, obj_description(c.oid), pg_get_viewdef(c.oid),
        col_description(c.oid, 1), array(select tgname from pg_trigger where tgrelid = c.oid)
    from pg_class c where relkind = 'v' and relnamespace = 's'::regnamespace order by 1"""


@pytest.mark.parametrize("autocommit", [False, True])
@pytest.mark.parametrize("kind", ["table", "view", "materialized view"])
def test_a_view_is_lost_directly_and_kept_whole_through_the_proxy(
    db, proxy, send, kind, autocommit
):
    db.sql(VIEW.replace("table", kind))
    rebuild(db, kind=kind)
    assert list(relations(db)) == ["x"]
    db.sql(
        "create view s.v with (security_barrier) as select a, b from s.x where b <> 'it''s';"
        "create view s.above as table s.v; grant select (b) on s.v to md5_user;"
        "grant select on s.v to public; comment on view s.v is 'c'; comment on column s.v.a is 'd';"
        "create trigger t instead of update on s.v for each row"
        " execute function suppress_redundant_updates_trigger()"
    )
    before = db.sql(DESCRIBE.replace("order", "and relname <> 'x' order"))

    rebuild(
        proxy, kind=kind, query="select 3 as a, 'newer'::text b", send=send, autocommit=autocommit
    )

    assert db.sql(DESCRIBE.replace("order", "and relname <> 'x' order")) == before
    assert db.sql("table s.above") == [(3, "newer")]
    [event] = proxy.events("view_kept")
    assert (event["table"], event["count"], event["views"]) == ("s.x", 1, ["s.v"])


def test_a_definition_means_the_same_whatever_the_session_has_set(db, proxy):
    db.sql(
        f"{OLD}; create schema raw; create table raw.x as select 2 as a; create table s.y ();"
        r"create view s.v as select '2024-02-01'::date d, 0.1::float8 / 3 f, E'\\' t,"
        " '-1 day'::interval i,"
        " exists (select from raw.x where raw.x.a = s.x.a and s.x.a = 1) e from s.x"
    )
    expected = db.sql("table s.v")
    settings = "datestyle = 'sql, dmy'; extra_float_digits = -10; search_path = raw;"
    settings += "intervalstyle = sql_standard; standard_conforming_strings = off"

    rebuild(proxy, *(f"set {each}" for each in settings.split(";")))

    assert db.sql("table s.v") == expected


def test_a_hook_may_still_alter_the_new_tables_columns(db, proxy):
    db.sql(VIEW)

    rebuild(proxy, "alter table s.x alter a type int", query="select 2::bigint a, 'new'::text b")

    assert db.sql("table s.v") == [(2, "new")]


@pytest.mark.parametrize(
    ("hook", "rows"),
    [
        ("create or replace view s.v as select a + 10 as a, b from s.x", [(12, "new")]),
        ("drop view s.v; create view s.v as select b from s.x", [("new",)]),
        ("alter view s.v rename to w; alter view s.w rename to v", [(2, "new")]),
        ("reset all", [(2, "new")]),
        (f"savepoint p; {drop_backup()}; rollback to p", [(2, "new")]),
        (drop_backup(), [(2, "new")]),
    ],
)
def test_what_a_hook_does_to_the_view_stands(db, proxy, hook, rows):
    db.sql(VIEW)

    rebuild(proxy, hook)

    assert db.sql("table s.v") == rows


def test_a_hook_cannot_bind_the_view_to_another_table_by_its_name(db, proxy):
    db.sql(f"{OLD}; create table s.y (); create view s.v as select from s.x, s.y")

    rebuild(proxy, "alter table s.y rename to z; create table s.y ()")

    assert "renamed" in proxy.wait_for("view_not_kept")["reason"]


def test_each_view_that_cannot_be_kept_is_reported_and_costs_no_other(db, proxy):
    db.sql(
        "create schema s; grant all on schema s to public;"
        "create table s.x as select 1 as a, 'old'::text b, 1 as c;"
        "create view s.v as select b from s.x;"
        "create view s.gone as select c from s.x; create view s.retyped as select a from s.x;"
        "create materialized view s.m as select b from s.x"
    )
    db.admin("create view s.theirs as select b from s.x")

    rebuild(proxy, query="select 2::bigint as a, 'new'::text b")

    assert relations(db) == {"x": "r", "v": "v"}
    events = {event["name"]: event for event in proxy.events("view_not_kept")}
    reasons = {"gone": "is gone", "retyped": "another type", "m": "refresh", "theirs": "member"}
    assert sorted(events) == sorted(f"s.{name}" for name in reasons)
    for name, reason in reasons.items():
        assert reason in events[f"s.{name}"]["reason"]
    assert events["s.theirs"]["remedy"] == "GRANT postgres TO dbt"


def test_a_view_keeps_its_owner_and_gains_no_access(db, proxy):
    owner = f"owner_in_{db.dbname}"
    db.sql(VIEW)
    db.admin(
        f"create role {owner}; grant {owner} to dbt; grant select on s.x to {owner};"
        f"alter view s.v owner to {owner}"
    )

    rebuild(proxy)

    assert db.value("select relowner::regrole::text from pg_class where relname = 'v'") == owner
    assert db.wire().query("table s.v").sqlstates == ["42501"]
    assert proxy.wait_for("view_unreadable")["owner"] == owner


def test_a_view_that_is_made_while_the_swap_waits_is_kept(db, proxy):
    db.sql(OLD)
    maker = db.wire()
    succeed(maker, "begin", "create view s.v as table s.x")
    swap = start_commit(proxy)
    proxy.wait_for("swap_waiting")

    succeed(maker, "commit")

    assert swap.read_until().errors == []
    assert db.sql("table s.v") == [(2, "new")]


def test_a_view_is_kept_though_its_other_table_goes_as_it_is_read(db, start_proxy):
    db.sql(f"{OLD}; create table s.y (); create view s.v as select a from s.x, s.y")
    swap = up_to_commit(start_proxy(db, "--disable", "swap-lock"))
    with db.wire() as other:
        succeed(other, "begin", "create or replace view s.v as select a from s.x", "drop table s.y")
        swap.send(messages.query("commit"))
        db.wait_until_blocked(swap.pid)
        succeed(other, "commit")

    assert swap.read_until().tags == ["COMMIT"]
    succeed(swap, drop_backup())
    assert db.sql("table s.v") == [(2,)]


def test_a_long_report_on_the_view_stalls_no_reader_of_it(db, proxy):
    db.sql(VIEW)
    report = reading(db, "s.v")
    swap = start_commit(proxy)
    proxy.wait_for("swap_waiting")

    assert db.sql("table s.v", options="-c lock_timeout=2s") == [(1, "old")]
    report.close()
    assert swap.read_until().errors == []


def test_more_views_than_the_server_has_locks_for(start_cluster, create_db, start_proxy):
    db = create_db(start_cluster(settings={"max_locks_per_transaction": 10, "max_connections": 10}))
    db.sql(OLD)
    with db.wire() as wire:
        succeed(wire, *(f"create view s.v{n} as table s.x" for n in range(1500)))
    with up_to_commit(db) as direct:
        assert direct.query(drop_backup()).sqlstates == ["53200"]
    proxy = start_proxy(db)

    assert start_commit(proxy).read_until().tags == ["COMMIT"]

    assert db.sql("table s.v0") == [(2, "new")]
    assert "max_locks_per_transaction" in proxy.wait_for("view_not_kept")["remedy"]


class Dashboard:
    """Threads that read in a loop, and collect the SQLSTATEs of their errors."""

    def __init__(self, db, background, *queries):
        self.errors, self._done = [], threading.Event()
        self._readers = [background(self._read, db.wire(), sql) for sql in queries]

    def _read(self, wire, sql):
        count = 0
        while not self._done.wait(0.002):
            self.errors += wire.query(sql).sqlstates
            count += 1
        return count

    def stop(self):
        self._done.set()
        assert all(reader.result() > 0 for reader in self._readers)
        return self.errors


def test_readers_that_lock_the_table_ahead_of_its_view_let_the_swap_in(db, proxy, background):
    db.sql(VIEW)
    dashboard = Dashboard(db, background, *["select from s.x, pg_sleep(0.01); table s.v"] * 4)

    for _ in range(3):
        rebuild(proxy)

    assert dashboard.stop() == []
    assert db.sql("table s.v") == [(2, "new")]


@pytest.mark.parametrize("autocommit", [False, True])
def test_dashboards_get_errors_during_dbt_runs_only_directly(
    db, proxy, dbt_project, background, autocommit
):
    tables = [f"t{n}" for n in range(8)]
    union = " union all ".join(f"select id from {{{{ ref('{name}') }}}}" for name in tables)
    project = dbt_project(
        {f"models/{name}.sql": model("table", "select 1 as id") for name in tables}
        | {"models/everything.sql": model("view", union)}
        | {"models/total.sql": model("view", "select sum(id) from {{ ref('everything') }}")}
    )
    hand_made = "create view shop.mine as select * from shop.total, shop.t0"

    def run_under_readers(endpoint):
        db.sql(hand_made)
        views = ["mine", "total", "everything", "t3"]
        dashboard = Dashboard(db, background, *(f"table shop.{name}" for name in views))
        try:
            project.run(endpoint, "run", threads=8, autocommit=autocommit, check=endpoint is proxy)
        finally:
            errors = dashboard.stop()
        return errors

    project.run(db, "run")
    assert set(run_under_readers(db)) & {"42P01", "40P01"}
    project.run(db, "run", threads=1)

    assert run_under_readers(proxy) == []
    assert db.sql("table shop.mine") == [(8, 1)]
    assert sorted(relations(db, "shop")) == sorted([*tables, "everything", "total", "mine"])


def test_without_the_rule_the_view_goes(db, start_proxy):
    db.sql(VIEW)

    rebuild(start_proxy(db, "--disable", "keep-views"))

    assert list(relations(db)) == ["x"]


def test_a_client_that_dies_before_the_commit_changes_nothing(db, proxy):
    db.sql(VIEW)
    wire = up_to_commit(proxy, "table s.x")
    wire.send(messages.TERMINATE)
    db.wait_until_ended(wire.pid)

    assert db.sql("table s.v") == [(1, "old")]


GUARDED_WRITES = f"""{VIEW}; create rule few as on delete to s.v
    do instead delete from s.x where a = old.a and s.x.b = 'spare'"""


def test_a_rule_that_guards_writes_through_the_view_is_kept_with_it(db, proxy):
    """Without its rule, the view would pass every write on to the table."""
    db.sql(GUARDED_WRITES)

    rebuild(proxy)

    db.sql("delete from s.v")
    assert db.sql("table s.x") == [(2, "new")]


def test_a_view_goes_if_its_rule_cannot_be_kept(db, proxy):
    db.sql(GUARDED_WRITES.replace("select a, b", "select a"))

    rebuild(proxy, query="select 2 as a")

    assert relations(db) == {"x": "r"}
    assert "is gone" in proxy.wait_for("view_not_kept")["reason"]


def test_a_shared_view_is_given_up_rather_than_deadlock(db, proxy):
    """One model's pre-hook and another's post-hook write the same row."""
    db.sql(
        f"{VIEW}; create table s.y (); create view s.both as select from s.x, s.y;"
        "create table s.runs as select 0 as n"
    )
    count = "update s.runs set n = n + 1"
    first = proxy.wire(**AS_DBT)
    succeed(first, "begin", count, *build())
    second = up_to_commit(proxy, "select 1", name="y")

    second.send(messages.query(count))
    succeed(first, "commit")

    assert second.read_until().errors == []
    succeed(second, "commit")
    assert db.sql("table s.v") == [(2, "new")]
    assert "waits for this one" in proxy.wait_for("view_not_kept")["reason"]
