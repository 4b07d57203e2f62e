"""A contract's constraint names are freed for the table that will replace their owner."""

import pytest

from support import messages
from support.comparison import succeed
from support.database import SUPERUSER
from support.swap import AS_DBT, DROP_BACKUP, RENAME, commented, is_moved_aside
from support.wait import wait_until

COLUMNS = "(a int, constraint t_key primary key (a))"
LIVE = f"create table t {COLUMNS}"
CREATE = f"create table t__dbt_tmp {COLUMNS}"
FINISH = [RENAME, "alter table t__dbt_tmp rename to t", "commit", DROP_BACKUP]

# What dbt keeps of a name, to leave room for its suffix.
STEM = "x" * 54


def create_for(table, model=None):
    create = f'create table "{table[: len(STEM)]}__dbt_tmp" {COLUMNS}'
    return commented(create, f"model.shop.{model}") if model else create


@pytest.mark.parametrize(
    "columns",
    [
        COLUMNS,
        "(a int not null constraint t_key unique)",
        "(a int, constraint t_key exclude (a with =))",
        '(a numeric(5, 2) constraint positive check (a > 0), CONSTRAINT "T key" PRIMARY KEY (a),'
        " b text default 'constraint x unique', constraint T_B unique (a, b))",
        f"(a int constraint {'k' * 70} primary key)",
    ],
    ids=["primary key", "unique", "exclusion", "several", "long"],
)
def test_a_rebuild_fails_directly_and_works_through_the_proxy(db, proxy, send, columns):
    db.sql(f"create table t {columns}")
    names = db.indexes()
    create = f'create table "{db.dbname}"."public"."t__dbt_tmp" {columns}'
    assert send(db.wire(**AS_DBT), create).sqlstates == ["42P07"]

    for _ in range(2):
        succeed(proxy.wire(**AS_DBT), "begin", create, *FINISH, send=send)
        assert db.indexes("t") == db.indexes() == names


@pytest.mark.parametrize(
    "texts",
    [["begin", CREATE, "rollback"], [f"{CREATE}; insert into t__dbt_tmp values (1), (1)"]],
    ids=["rolled back", "failed insert"],
)
def test_a_build_that_fails_leaves_the_name_where_it_was(db, proxy, texts):
    db.sql(LIVE)
    wire = proxy.wire(**AS_DBT)

    tags = [tag for text in texts for tag in wire.query(text).tags]

    assert "CREATE TABLE" in tags
    assert db.indexes() == db.indexes("t") == ["t_key"]


def test_only_the_wanted_names_of_the_table_on_the_search_path_are_moved(db, proxy):
    db.sql(f"{LIVE}; create schema s; create table s.t {COLUMNS}; create index other on s.t (a)")

    succeed(proxy.wire(search_path="s, public", **AS_DBT), CREATE)

    moved, other = db.indexes("s.t")
    assert is_moved_aside(moved)
    assert (other, db.indexes("public.t")) == ("other", ["t_key"])


@pytest.mark.parametrize(
    ("setup", "create"),
    [
        (f"create table t (); create table other {COLUMNS}", CREATE),
        (f"create table t_other {COLUMNS}", CREATE),
        ("create table t (); create table t_key ()", CREATE),
        (f"create table {STEM}_a {COLUMNS}", create_for(STEM, model=f"{STEM}_b")),
        (f"create table {STEM}_a {COLUMNS}", create_for(STEM, model=STEM)),
        (f"create table {STEM}_a {COLUMNS}; create table {STEM}_b ()", create_for(STEM)),
    ],
    ids=["other table", "longer name", "no index", "same stem", "whole stem", "ambiguous stem"],
)
def test_another_tables_name_gets_the_servers_own_error(compare, setup, create):
    assert compare.statements(setup, create, **AS_DBT).sqlstates == ["42P07"]


@pytest.mark.parametrize(
    ("table", "model"),
    [
        (f"{STEM}_a", None),
        (f"{STEM}_a", f"{STEM}_a"),
        (f"{STEM}_a", "aliased"),
        (f"{STEM}_v2", f"{STEM}.v2"),
        (STEM, STEM),
        ("注" * 20, "注" * 20),
        ("ö" + STEM, "ö" + STEM),
    ],
    ids=["no comment", "named", "aliased", "versioned", "exact", "multi-byte", "one multi-byte"],
)
def test_a_name_that_dbt_shortened_still_leads_to_its_table(db, proxy, table, model):
    db.sql(f'create table "{table}" {COLUMNS}')

    succeed(proxy.wire(**AS_DBT), create_for(table, model))

    [name] = db.indexes(f'"{table}"')
    assert is_moved_aside(name)


def test_the_models_name_picks_among_tables_with_one_stem(db, proxy):
    db.sql(f"create table {STEM}_a (); create table {STEM}_b {COLUMNS}")

    succeed(proxy.wire(), create_for(STEM, model=f"{STEM}_b"))

    assert db.indexes(f"{STEM}__dbt_tmp") == ["t_key"]


def test_another_roles_table_is_left_alone(db, proxy):
    db.admin(f"{LIVE}; grant all on t to public")

    with db.locked("t", "access exclusive"):
        assert proxy.wire(**AS_DBT).query(CREATE).sqlstates == ["42P07"]


def test_readers_and_writers_neither_block_the_build_nor_are_blocked(db, proxy):
    db.sql(LIVE)
    user, builder = db.wire(), proxy.wire(**AS_DBT)
    succeed(user, "begin", "insert into t values (1)")

    succeed(builder, "begin", CREATE)

    upsert = "insert into t values (1), (2) on conflict on constraint t_key do nothing"
    succeed(user, "commit", upsert, "update t set a = 3 where a = 2", "delete from t where a = 1")
    assert succeed(db.wire(), "table t").rows == [(b"3",)]
    succeed(builder, *FINISH)


def test_a_vacuum_that_starts_during_the_build_causes_no_deadlock(db, proxy):
    db.sql(f"{LIVE}; insert into t values (1)")
    vacuum, builder = db.wire(), proxy.wire(**AS_DBT)
    succeed(builder, "begin", CREATE)
    vacuum.send(messages.query("vacuum t"))
    db.wait_until_blocked(vacuum.pid)

    succeed(builder, *FINISH)

    assert vacuum.read_until().errors == []


def test_an_autovacuum_that_is_running_causes_no_deadlock(start_cluster, create_db, start_proxy):
    settings = {"autovacuum": "on", "autovacuum_naptime": 1, "deadlock_timeout": "100ms"}
    db = create_db(start_cluster(settings=settings))
    crawl = "autovacuum_vacuum_cost_delay = 100, autovacuum_vacuum_cost_limit = 1"
    db.sql(f"{LIVE} with ({crawl}); insert into t select generate_series(1, 100000)")
    running = "select from pg_stat_progress_vacuum where relid = 't'::regclass"
    wait_until(lambda: db.value(f"select exists ({running})", user=SUPERUSER), "autovacuum")

    succeed(start_proxy(db).wire(**AS_DBT), "begin", CREATE, *FINISH)

    assert db.indexes() == ["t_key"]
    assert "deadlock detected" not in db.cluster.log()


def test_only_dbt_has_names_freed(compare):
    assert compare.statements(LIVE, CREATE).sqlstates == ["42P07"]


def test_the_rule_can_be_disabled(db, start_proxy):
    db.sql(LIVE)
    proxy = start_proxy(db, "--disable", "contract")

    assert proxy.wire(**AS_DBT).query(CREATE).sqlstates == ["42P07"]
