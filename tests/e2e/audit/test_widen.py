"""dbt's change of a column's type keeps the column's indexes and constraints."""

import pytest

from support.comparison import succeed
from support.losses import losses, run_script, script_of
from support.swap import AS_DBT

TABLE = """create table t (c varchar(5) primary key check (c in ('a', 'longer')), n int);
    insert into t values ('a', 1); create index part on t (n, lower(c)) where c in ('a', 'b');
    comment on index part is 'note'; create table child (c varchar(5) references t)"""
CONSTRAINTS = """select conname from pg_constraint
    where connamespace = 'public'::regnamespace and contype <> 'n' order by 1"""
FILE = "select pg_relation_filenode('t')"
WIDTH = """select character_maximum_length from information_schema.columns
    where (table_name, column_name) = ('t', 'c')"""


def widening(kind="character varying(9)"):
    return f"""alter table "t" add column "c__dbt_alter" {kind};
        update "t" set "c__dbt_alter" = "c";
        alter table "t" drop column "c" cascade;
        alter table "t" rename column "c__dbt_alter" to "c"
    """


@pytest.mark.parametrize("texts", [[widening()], ["begin", widening(), "commit"]])
def test_the_column_is_widened_in_place(db, proxy, texts):
    db.sql(f"{TABLE}; create view v as select c from t; create view w as select n from t")
    before = (db.indexes(), db.sql(CONSTRAINTS), db.value(FILE), db.sql("select xmin::text from t"))

    succeed(proxy.wire(**AS_DBT), *texts)

    assert (
        db.indexes(),
        db.sql(CONSTRAINTS),
        db.value(FILE),
        db.sql("select xmin::text from t"),
    ) == before
    assert db.value(WIDTH) == 9
    assert losses(proxy) == [("cascade_dropped", "view", "public.v")]
    assert [(e["column"], e["copied"]) for e in proxy.events("column_widened")] == [("c", False)]
    run_script(db, script_of(proxy))
    assert db.sql("table v") == [("a",)]


def test_under_another_roles_view_the_column_is_copied_and_its_indexes_made_again(db, proxy):
    db.sql(TABLE)
    db.admin("create schema theirs; create view theirs.v as select c from t")
    before = (db.indexes(), db.sql(CONSTRAINTS))

    succeed(proxy.wire(**AS_DBT), "begin", widening(), "commit")

    assert (db.indexes(), db.sql(CONSTRAINTS)) == before
    assert (db.value(WIDTH), db.sql("select c, n from t")) == (9, [("a", 1)])
    assert db.value("select obj_description('part'::regclass)") == "note"
    assert losses(proxy) == [("cascade_dropped", "view", "theirs.v")]
    assert proxy.events("column_widened")[0]["copied"]


GUARDED = """drop table if exists t, other; create table t (c varchar(5), n int);
    insert into t values ('a', 1), ('b', 2); create table other as select c::text from t;
    create policy everyone on t using (true); create policy everyone on other using (true);
    alter table t enable row level security, force row level security;
    alter table other enable row level security, force row level security"""


def test_a_policy_that_reads_the_column_goes_on_hiding_rows(db, proxy):
    policies = """create policy few on t as restrictive for select using (c = 'a');
        comment on policy few on t is 'note';
        create policy listed on other as restrictive using (c in (select c from t))"""
    visible = "select (select count(*) from t), (select count(*) from other)"

    for endpoint, rows in ((db, 2), (proxy, 1)):
        db.sql(f"{GUARDED}; {policies}")
        succeed(endpoint.wire(**AS_DBT), "begin", widening(), "commit")
        assert (db.value(WIDTH), db.sql(visible)) == (9, [(rows, rows)])

    assert db.value("select obj_description(oid) from pg_policy where polname = 'few'") == "note"
    assert losses(proxy) == []


@pytest.mark.parametrize("condition", ["c in (table v)", "n in (select length(c) from v)"])
def test_no_permissive_policy_comes_back_without_a_restrictive_one(db, proxy, condition):
    for endpoint in (db, proxy):
        db.sql(f"""drop table if exists t cascade;
            create table t (c varchar(5), n int); insert into t values ('a', 1), ('b', 2);
            create view v as select 'a'::text as c union select c from t where false;
            create policy named on t using (c <> '');
            create policy few on t as restrictive for select using ({condition});
            alter table t enable row level security""")
        succeed(endpoint.wire(**AS_DBT), widening())
        db.sql("alter table t force row level security")
        assert db.sql("table t") == []

    assert {name for _, kind, name in losses(proxy) if kind == "policy"} == {
        "named on public.t",
        "few on public.t",
    }


def test_rows_that_are_hidden_from_the_owner_keep_their_values(db, proxy):
    for endpoint, hidden in ((db, None), (proxy, "b")):
        db.sql(f"{GUARDED}; create policy few on t as restrictive using (n = 1 and c is not null)")
        succeed(endpoint.wire(**AS_DBT), widening())
        assert db.value("select c from t where n = 2", user="postgres") == hidden

    assert db.sql("select n from t") == [(1,)]


@pytest.mark.parametrize("kind", ["integer", "nonsense", "text"])
def test_the_client_gets_the_outcome_that_it_would_directly(compare, kind):
    setup = "create table t (c varchar(5) unique); insert into t values ('a')"
    direct = compare.db.wire()
    succeed(direct, "begin", setup)
    expected = direct.query(widening(kind))
    direct.query("rollback")
    wire = compare.proxy.wire(**AS_DBT)
    succeed(wire, "begin", setup)

    replies = wire.query(widening(kind))
    wire.query("rollback")

    assert (replies.errors, replies.status) == (expected.errors, expected.status)


def test_without_the_rule_the_loss_is_reported(db, start_proxy):
    db.sql("create table t (c varchar(5) unique)")
    proxy = start_proxy(db, "--disable", "widen")

    succeed(proxy.wire(**AS_DBT), widening())

    assert losses(proxy) == [("index_missing", "index", "public.t_c_key")]


def test_a_copy_that_changes_the_values_is_left_alone(db, proxy):
    db.sql("create table t (c varchar(5)); insert into t values ('a')")

    succeed(proxy.wire(**AS_DBT), widening().replace('= "c"', '= "c" || "c"'))

    assert db.value("table t") == "aa"
