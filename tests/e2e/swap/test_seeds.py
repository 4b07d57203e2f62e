"""A seed's full refresh drops the live table, and yet keeps its views and its row security."""

import pytest

from support import messages
from support.comparison import succeed
from support.rebuild import OLD, reading, try_to_read
from support.swap import AS_DBT, commented
from support.views import VIEW
from support.wait import wait_until

SECURE = "alter table s.x enable row level security; create policy few on s.x using (a = 1)"
SECURING = SECURE.split("; ")
FORCE = "alter table s.x force row level security"
DROP = 'drop table if exists "s"."x" cascade'
CREATE = 'create table "s"."x" (a int, b text)'
LOAD = """insert into "s"."x" values (2, 'new')"""
RELATIONS = "select relname from pg_class where relnamespace = 's'::regnamespace order by 1"
IS_SECURED = "select relrowsecurity from pg_class where oid = 's.x'::regclass"


def as_seed(*texts):
    return [commented(sql, "seed.shop.x") for sql in texts]


@pytest.mark.parametrize("autocommit", [False, True])
def test_dbt_loses_views_and_row_security_only_directly(db, proxy, dbt_project, autocommit):
    """The seed y has an alias, and a policy that would refuse dbt's own rows."""
    seeds = [{"name": "aliased", "config": {"alias": "y"}}]
    project = dbt_project(
        {
            "seeds/x.csv": "a,b\n2,new\n",
            "seeds/aliased.csv": "a\n1\n2\n",
            "seeds/schema.yml": {"version": 2, "seeds": seeds},
        }
    )
    db.sql(f"{VIEW}; create table s.y (a int); {SECURE.replace('s.x', 's.y')}")
    db.sql("alter table s.y force row level security")
    refresh = ("seed", "--full-refresh")

    for _ in range(2):
        project.run(proxy, *refresh, schema="s", autocommit=autocommit)
        assert (db.sql("table s.v"), db.sql("table s.y")) == ([(2, "new")], [(1,)])
        assert db.value("select count(*) from s.y", user="postgres") == 2
    assert db.sql(RELATIONS) == [("v",), ("x",), ("y",)]
    assert proxy.events("rewrite_skipped") == []

    project.run(db, *refresh, schema="s", autocommit=autocommit)
    assert (db.sql(RELATIONS), db.sql("table s.y")) == ([("x",), ("y",)], [(1,), (2,)])


@pytest.mark.parametrize(
    "texts",
    [
        ["begin", DROP, CREATE, LOAD, "commit"],
        [DROP, CREATE, LOAD],
        [DROP, "begin", CREATE, LOAD, "commit"],
    ],
    ids=["transaction", "autocommit", "autocommit with begin"],
)
def test_each_way_of_committing_keeps_both(db, proxy, send, texts):
    db.sql(f"{VIEW}; {SECURE}")

    succeed(proxy.wire(**AS_DBT), *as_seed(*texts), send=send)

    assert (db.sql("table s.v"), db.value(IS_SECURED)) == ([(2, "new")], True)
    assert db.sql(RELATIONS) == [("v",), ("x",)]


@pytest.mark.parametrize(
    ("hooks", "rows_left"),
    [
        (["grant select on s.x to public", "create index on s.x (a)"], 0),
        (SECURING, 0),
        ([*SECURING, FORCE], 1),
        ([*SECURING, "ALTER TABLE S.X ADD c int, FORCE ROW LEVEL SECURITY"], 1),
        ([*SECURING, f"do $$ begin {FORCE}; end $$"], 1),
        ([*SECURING, "select public.force()"], 1),
    ],
    ids=["no word of it", "not forced", "forced", "among other actions", "DO block", "function"],
)
def test_under_autocommit_a_hooks_write_obeys_only_the_hooks_own_force(db, proxy, hooks, rows_left):
    db.sql(f"create function force() returns void language plpgsql as 'begin {FORCE}; end'")
    texts = as_seed(DROP, CREATE, LOAD, *hooks, "delete from s.x")

    for endpoint in (db, proxy):
        db.sql(f"drop schema if exists s cascade; {VIEW}; {SECURE}; {FORCE}")
        succeed(endpoint.wire(**AS_DBT), *texts)
        assert db.value("select count(*) from s.x", user="postgres") == rows_left


@pytest.mark.parametrize(("type_", "sqlstate"), [("no_such_type", "42704"), ("te xt", "42601")])
def test_under_autocommit_the_old_seed_stays_if_the_new_one_cannot_be_made(
    db, proxy, send, type_, sqlstate
):
    """Or the next run would make it without row security."""
    db.sql(f"{VIEW}; {SECURE}")
    wire = proxy.wire(**AS_DBT)
    succeed(wire, *as_seed(DROP), send=send)

    assert send(wire, CREATE.replace("text", type_)).sqlstates == [sqlstate]

    assert succeed(wire, "table s.v").rows == [(b"1", b"old")]
    assert db.value(IS_SECURED)


def test_under_autocommit_a_hooks_drop_of_another_table_happens_at_once(db, proxy):
    db.sql(f"{OLD}; create table s.y (); create view s.v as table s.y")
    texts = [DROP, CREATE, LOAD, DROP.replace('"x"', '"y"')]
    rendered = [sql.replace('"s"', f'"{db.dbname}"."s"') for sql in texts]

    succeed(proxy.wire(**AS_DBT), *as_seed(*rendered))

    assert db.sql(RELATIONS) == [("x",)]


def test_under_autocommit_hooks_on_other_tables_do_not_hide_an_aliased_seed(db, proxy, dbt_project):
    """The last hook's drop looks like dbt's own, and no statement follows it."""
    config = {
        "alias": "x",
        "pre_hook": "truncate {{ this.database }}.s.log",
        "post_hook": "drop table if exists {{ this.database }}.s.y cascade",
    }
    seeds = {"version": 2, "seeds": [{"name": "aliased", "config": config}]}
    project = dbt_project({"seeds/aliased.csv": "a,b\n2,new\n", "seeds/schema.yml": seeds})
    db.sql(f"{VIEW}; {SECURE}; create table s.log ()")
    db.sql("create table s.y (); create view s.w as table s.y")

    project.run(proxy, "seed", "--full-refresh", schema="s", autocommit=True)

    assert db.value(IS_SECURED)
    wait_until(lambda: db.sql(RELATIONS) == [("log",), ("v",), ("x",)], "the hook's drop")


@pytest.mark.parametrize("ending", [[], [messages.TERMINATE]], ids=["crash", "goodbye"])
def test_under_autocommit_a_last_drop_takes_effect_unless_the_client_dies(db, proxy, ending):
    db.sql(VIEW)
    wire = proxy.wire(**AS_DBT)
    succeed(wire, *as_seed(DROP))

    wire.send(*ending)
    wire.close()

    db.wait_until_ended(wire.pid)
    assert db.sql(RELATIONS) == ([] if ending else [("v",), ("x",)])


@pytest.mark.parametrize(
    "hook",
    [
        "create view s.w as select b from s.x",
        "create materialized view s.m as table s.x",
        "create statistics s.both_columns on a, b from s.x",
        "create sequence s.numbers owned by s.x.a",
        "create unique index u on s.x (a); create table if not exists s.child (a int);"
        " alter table s.child add constraint k foreign key (a) references s.x (a)",
        "create or replace function s.f() returns setof s.x language sql as 'table s.x'",
        "create table if not exists s.y (a int);"
        " create policy p on s.y using (a in (select a from s.x))",
        "create table if not exists s.z (); create rule r as on insert to s.z do delete from s.x",
        "create table s.heir () inherits (s.x)",
        "create table if not exists s.whole (a int, b text) partition by list (a);"
        " alter table s.whole attach partition s.x for values in (1, 2)",
    ],
    ids=lambda hook: hook[:24],
)
def test_a_hook_makes_again_what_the_drop_would_have_taken(db, proxy, hook):
    texts = as_seed("begin", DROP, CREATE, LOAD, hook, "commit")
    wire = proxy.wire(**AS_DBT)
    db.sql(f"{VIEW}; {hook}")
    before = db.sql(RELATIONS)

    succeed(wire, *texts)

    assert (db.sql(RELATIONS), db.sql("table s.v")) == (before, [(2, "new")])
    assert proxy.events("view_not_kept") == []


@pytest.mark.parametrize(
    "theirs",
    [
        "create view s.theirs as table s.x; grant select on s.theirs to dbt",
        "create table s.theirs (a int); grant select on s.theirs to dbt;"
        "alter table s.theirs enable row level security;"
        "create policy listed on s.theirs using (a in (select a from s.x))",
    ],
    ids=["view", "policy"],
)
def test_a_reader_of_what_cannot_be_kept_does_not_deadlock_with_the_seed(db, proxy, theirs):
    """It locks another role's relation, which the old table's drop needs, and then waits."""
    db.sql(VIEW)
    db.admin(theirs)
    wire, reader = proxy.wire(**AS_DBT), db.wire()
    succeed(wire, *as_seed("begin", DROP, CREATE, LOAD))
    reader.send(messages.query("table s.theirs"))
    db.wait_until_blocked(reader.pid)

    succeed(wire, "commit")

    assert reader.read_until().errors == []
    assert set(db.sql(RELATIONS)) - {("theirs",)} == {("v",), ("x",)}
    assert db.sql("table s.v") == [(2, "new")]


def test_the_drop_waits_for_a_table_that_refers_to_the_seed(db, proxy):
    """The reader that gives up makes the wait outlast a first try for the seed's own locks."""
    db.sql(f"{VIEW}; alter table s.x add unique (a); create table s.y (a int references s.x (a))")
    report, wire = reading(db, "s.y"), proxy.wire(**AS_DBT)

    wire.send(messages.query(";".join(as_seed("begin", DROP, CREATE, LOAD, "commit"))))
    db.wait_until_blocked(wire.pid)
    assert try_to_read(db, "s.y", patience="300ms").sqlstates == ["55P03"]
    report.close()

    assert wire.read_until().errors == []
    assert db.sql("table s.v") == [(2, "new")]
