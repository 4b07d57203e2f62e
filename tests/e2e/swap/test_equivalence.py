"""Random rebuilds get the same replies, and leave the same catalog, with the rules on and off.

DDLGATE_TEST_SEEDS=0-4999 runs more.
"""

import random
import re
from contextlib import ExitStack

import pytest

from support.comparison import EMPTY_DATABASE, PROTOCOLS, send_each, succeed
from support.proxy import Proxy
from support.rebuild import statements
from support.seeds import batches
from support.swap import AS_DBT

SWAP_RULES = "late-swap,swap-lock,analyze,keep-views,keep-policies"

PARENT = "create table s.parent as select 2 as a; alter table s.parent add primary key (a)"
UNDERSTOOD = [
    "create index i on s.x (a)",
    "create index if not exists i on s.x (b)",
    "create unique index if not exists u on s.x (a) where a > 0",
    "create index on s.x (a)",
    'create index on "s"."x" (lower(b), a)',
    "create index x_a_idx on s.x (b)",
    "drop index if exists s.i",
    "drop index if exists s.x_a_idx, s.x_pkey",
    "drop index s.u",
    "alter table s.x add primary key (a)",
    "alter table s.x add constraint k primary key (a)",
    "alter table s.x add unique (a, b), add check (a > 0), add check (b <> 'x')",
    "alter table s.x add constraint c check (a > 0) not valid",
    "alter table s.x add unique using index x_a_idx",
    "alter table s.x add foreign key (a) references s.parent",
    "create statistics if not exists s.t on a, b from s.x",
    "cluster s.x using i",
    "alter table s.x cluster on x_pkey",
    "analyze s.x",
    "analyze s.x (a)",
    "grant select on s.x to public",
    "grant update (b) on table s.x to md5_user with grant option",
    "revoke all on s.x from md5_user",
    "grant select on all tables in schema s to trust_user",
    "comment on table s.x is 'x'",
    "comment on column s.x.b is 'b'",
    "comment on index s.x_a_idx is 'derived'",
    "comment on constraint x_a_check on s.x is 'derived'",
    "set local maintenance_work_mem = '32MB'",
    "select column_name, data_type from information_schema.columns"
    " where table_name = 'x' and table_schema = 's' order by ordinal_position",
]
NOT_UNDERSTOOD = [
    "do $$ begin create index if not exists d on s.x (a); raise notice 'made'; end $$",
    "table s.x",
    "table s.x__dbt_backup",
    "table s.x__dbt_tmp",
    "insert into s.x values (3, 'hook')",
    "update s.x set b = 'changed'",
    "select indexname from pg_indexes where tablename = 'x' order by 1",
    "alter table s.x add foreign key (a) references s.x",
    "alter table s.x add constraint self check (tableoid <> 's.x'::regclass) not valid",
    "alter table s.x add column c int",
    "alter table s.parent add foreign key (a) references s.x",
    "create index on s.parent (a)",
    "set local search_path = s",
    "create index on x (a)",
    "savepoint p",
    "release p",
    "rollback to p",
    "commit",
    "commit and chain",
    "begin",
]
FAILING = [
    "create index on s.x (missing)",
    "alter table s.x add check (a < 0)",
    "comment on view s.x is null",
    "grant select on s.x to nobody_at_all",
    "select 1 / 0",
    "creat index",
    "rollback",
]
CATALOG = """
    select relname::text, concat_ws(' ', relkind, relacl, obj_description(oid, 'pg_class'),
        pg_get_indexdef(oid), (select indisclustered from pg_index where indexrelid = c.oid),
        array(select concat(attname, attacl, col_description(attrelid, attnum))
            from pg_attribute where attrelid = c.oid and attnum > 0 order by attnum))
    from pg_class c where relnamespace = 's'::regnamespace
    union all
    select conname, concat_ws(' ', conrelid::regclass, pg_get_constraintdef(oid),
        obj_description(oid, 'pg_constraint'))
    from pg_constraint where connamespace = 's'::regnamespace
    union all
    select stxname, stxrelid::regclass::text from pg_statistic_ext"""


@pytest.fixture(scope="module")
def lab(cluster):
    with ExitStack() as stack:
        db = cluster.create_database()
        stack.callback(db.drop)
        yield db, *(stack.enter_context(Proxy(db, *off)) for off in ([], ["--disable", SWAP_RULES]))


def draw_hooks(dice):
    pools = dice.choices([UNDERSTOOD, NOT_UNDERSTOOD, FAILING], [20, 3, 1], k=dice.randint(0, 7))
    return [dice.choice(pool) for pool in pools]


def draw_rebuild(dice, protocol):
    """The texts of one rebuild, which a client that dies leaves unfinished."""
    hooks = draw_hooks(dice)
    while protocol == "simple" and len(hooks) > 1 and dice.random() < 0.4:
        at = dice.randrange(len(hooks) - 1)
        hooks[at : at + 2] = ["; ".join(hooks[at : at + 2])]
    texts = statements(*hooks, autocommit=dice.random() < 0.15)
    return texts[: dice.randint(4, len(texts))] if dice.random() < 0.1 else texts


def without_oids(value):
    """What is moved aside is named by its oid."""
    return re.sub(r"ddlgate_\d+", "ddlgate_", repr(value))


def play(db, proxy, seed):
    dice = random.Random(seed)
    protocol = dice.choice(list(PROTOCOLS))
    old = ["create schema s", "create table s.x as select 2 as a, 'old'::text as b", PARENT]
    with db.wire() as owner:
        succeed(owner, EMPTY_DATABASE, *old)
        send_each(owner, dice.sample(UNDERSTOOD, dice.choice([0, 1, 4, 4])))
    record = []
    for _ in range(2):
        with proxy.wire(**AS_DBT) as wire:
            for text in draw_rebuild(dice, protocol):
                record.append((text, PROTOCOLS[protocol](wire, text).comparable()))
        db.wait_until_ended(wire.pid)
        record.append(("catalog", sorted(map(without_oids, db.sql(CATALOG)))))
    return [without_oids(each) for each in record]


@pytest.mark.parametrize("seeds", batches("0-79"), ids=lambda seeds: seeds[0])
def test_random_hooks_have_the_same_effect_with_the_rules_on_and_off(lab, seeds):
    db, with_rules, without_rules = lab
    for seed in seeds:
        on, off = (play(db, proxy, seed) for proxy in (with_rules, without_rules))
        assert on == off, f"seed {seed}"


def draw_views(dice):
    """Each view's name and text. A view reads the tables x and y, or earlier views."""
    views = {}
    for number in range(dice.randint(1, 8)):
        one, other = (f"s.{dice.choice(['x', 'y', *views])}" for _ in range(2))
        views[f"v{number}"] = dice.choice(
            [
                f"select a + 1 as a, b from {one}",
                f"select a, b from {one} union all select a * 2, b from {other}",
                f"select l.a, r.b from {one} l left join {other} r using (a)",
                f"select a, b from {one} x where exists (select from {other} y where y.a <= x.a)",
                f"with x as (select a, b from {one}) select sum(a)::int a, max(b) b from x",
                f"select (select max(a) from {other}) as a, b || '''' as b from {one}",
            ]
        )
    return views


def fresh_rows(db, views, name):
    """What the view would return had it, and each view beneath it, just been made from its text."""
    with db.connect(autocommit=False) as connection:
        for each, text in views.items():
            connection.execute(f"create temp view {each} as {text.replace('s.v', 'v')}")
        rows = connection.execute(f"select * from {name} order by 1, 2").fetchall()
        connection.rollback()
    return rows


@pytest.mark.parametrize("seeds", batches("0-39"), ids=lambda seeds: seeds[0])
def test_each_kept_view_returns_what_a_fresh_one_would(lab, seeds):
    db, proxy, _ = lab
    for seed in seeds:
        dice = random.Random(seed)
        views = draw_views(dice)
        tables = [f"create table s.{name} as select 0 as a, ''::text as b" for name in "xy"]
        creates = [f"create view s.{name} as {text}" for name, text in views.items()]
        with db.wire() as owner:
            succeed(owner, EMPTY_DATABASE, "create schema s", *tables, *creates)

        for run in range(1, 5):
            name = dice.choice(["x", "y", dice.choice(list(views))])
            rows = f"select 'run {run}'::text as b, n as a from generate_series({run}, 5) as n"
            hooks = dice.sample(
                ["select 1", "set search_path = s", "savepoint p"], dice.randrange(2)
            )
            kind = "view" if name in views else "table"
            texts = statements(
                *hooks,
                name=name,
                query=views.get(name, rows),
                kind=kind,
                autocommit=not hooks and dice.random() < 0.3,
            )
            with proxy.wire(**AS_DBT) as wire:
                succeed(wire, *texts, send=dice.choice(list(PROTOCOLS.values())))

        for name in views:
            kept = db.sql(f"select * from s.{name} order by 1, 2")
            assert kept == fresh_rows(db, views, name), f"seed {seed}, {name}"
