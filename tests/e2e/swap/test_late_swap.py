"""Hooks work on the new table while readers go on using the old one."""

import pytest

from support import messages
from support.comparison import send_each, succeed
from support.messages import SYNC, extended
from support.pgbouncer import transaction_pooler
from support.rebuild import (
    OLD,
    build,
    drop_backup,
    rebuild,
    statements,
    try_to_read,
    up_to_commit,
)
from support.swap import AS_DBT

OLD_ROWS, NEW_ROWS = [(b"1", b"old")], [(b"2", b"new")]
PARENT = "create table s.parent as select 2 as a; alter table s.parent add primary key (a)"
# These force the swap only in a run in which they change more than the new table.
SCHEMA_GRANTS = (
    "grant usage on schema s to public; grant select on all tables in schema s to md5_user"
)
UNDERSTOOD = [
    "create index if not exists i on s.x (a)",
    'drop index if exists s.j; create unique index j on "s"."x" (lower(b)) where a > 0',
    "create index on s.x (a, b)",
    "alter table s.x add primary key (a), add constraint positive check (a > 0)",
    "alter table only s.x add foreign key (a) references s.parent",
    "create statistics if not exists s.both_columns on a, b from s.x",
    "set local maintenance_work_mem = '100MB'; cluster s.x using i; alter table s.x cluster on i",
    "analyze s.x",
    "grant select on s.x to public; revoke all on table s.x from trust_user",
    SCHEMA_GRANTS,
    "comment on table s.x is 'all about x'; comment on column s.x.a is $$x$$",
    "comment on index s.x_pkey is 'by its derived name'",
    "vacuum s.x",
]


def run_each(wire, send, texts):
    """The extended protocol takes one statement at a time."""
    succeed(wire, *(part for text in texts for part in text.split("; ")), send=send)


def test_a_reader_waits_for_the_hooks_directly_and_not_through_the_proxy(db, proxy, send):
    db.sql(f"{OLD}; {PARENT}; {SCHEMA_GRANTS}")
    with up_to_commit(db, UNDERSTOOD[0]):
        assert try_to_read(db, patience="50ms").sqlstates == ["55P03"]

    for _ in range(2):
        before = try_to_read(db).rows
        wire = up_to_commit(proxy, send=send)
        run_each(wire, send, UNDERSTOOD)
        assert try_to_read(db).rows == before
        succeed(wire, "commit", drop_backup(), send=send)
        assert try_to_read(db).rows == NEW_ROWS
        assert db.indexes("s.x") == ["i", "j", "x_a_b_idx", "x_pkey"]

    assert [event.get("forced_by") for event in proxy.events("swap_finished")] == [None, None]
    assert proxy.events("rewrite_skipped") == []


def test_the_log_shows_the_drop_of_an_index_by_its_own_name(db, proxy):
    db.sql(f"{OLD}; create index i on s.x (a); create unique index u on s.x (b)")
    aside = "ddlgate_" + str(db.value("select 's.u'::regclass::oid"))

    rebuild(proxy, "create index i on s.x (a)")

    [event] = proxy.events("rewrite")
    assert event["ran"] == ["DROP INDEX IF EXISTS s.i", f"ALTER INDEX s.u RENAME TO {aside}"]
    assert event["statement"] == 'alter table "s"."x" rename to "x__dbt_backup"'


@pytest.mark.parametrize(
    "hook",
    [
        "table s.x",
        "insert into s.x values (3, 'hook')",
        "do $$ begin assert (select b from s.x) = 'new'; end $$",
        "alter table s.x add primary key (a), add foreign key (a) references s.x",
        "alter table s.x add check (tableoid = 's.x'::regclass)",
        "alter table s.x add column c int",
        "savepoint p",
        "table s.x__dbt_backup",
    ],
)
def test_any_other_statement_sees_the_swap_done(compare, send, hook):
    census = "select conname, conrelid::regclass, confrelid::regclass from pg_constraint"
    census += " where connamespace = 's'::regnamespace order by 1"

    replies = compare.statements(OLD, *statements(hook), "table s.x", census, send=send, **AS_DBT)

    assert replies.errors == []


def test_the_log_names_the_statement_that_forced_the_swap(db, proxy):
    db.sql(OLD)

    rebuild(proxy, "update s.x set b = 'hunter2'")

    assert proxy.wait_for("swap_finished")["forced_by"] == "update s.x set b = ?"


def test_a_statement_that_was_prepared_earlier_sees_the_swap_done(compare):
    def scenario(wire):
        wire.exchange(messages.parse("select b from s.x", "read"), SYNC)
        succeed(wire, "begin", *build())
        return wire.exchange(messages.bind("read"), messages.execute(), SYNC)

    assert compare.run(OLD, scenario, **AS_DBT).rows == [(b"new",)]


def test_a_rebuild_can_be_executed_with_a_row_limit(compare):
    """pgjdbc asks for one row of a statement from which it expects none."""
    texts = [*statements("create index i on s.x (a)"), "table s.x"]
    batch = [messages.parse(sql) + messages.bind() + messages.execute(max_rows=1) for sql in texts]

    assert compare.run(OLD, lambda wire: wire.exchange(*batch, SYNC), **AS_DBT).rows == NEW_ROWS


def test_a_whole_rebuild_can_be_one_message_or_one_batch(compare):
    texts = statements("create index on s.x (a)", "select 1")

    assert compare.statements(OLD, ";".join(texts), **AS_DBT).errors == []
    assert compare.pipeline(OLD, *map(extended, texts), SYNC, **AS_DBT).errors == []
    assert compare.db.indexes("s.x") == ["x_a_idx"]


@pytest.mark.parametrize(
    "hook",
    [
        "create index on s.x (missing)",
        "create index i on s.x (a); create unique index i on s.x (b)",
        "alter table s.x add check (a < 0)",
        "comment on view s.x is null",
        "grant select on s.x to nobody_at_all",
    ],
)
def test_a_failing_hook_gets_the_error_that_it_gets_directly(compare, hook):
    replies = compare.statements(OLD, "begin", *build(), hook, "commit", "table s.x", **AS_DBT)

    assert len(replies.errors) == 1
    assert replies.rows == OLD_ROWS


@pytest.mark.parametrize(
    ("setup", "sqlstate"),
    [("create table s.x__dbt_backup ()", "42P07"), ("drop table s.x", "42P01")],
)
@pytest.mark.parametrize("begin", ["begin", "select 1"])
def test_a_rename_that_would_fail_fails_at_once(compare, send, setup, sqlstate, begin):
    replies = compare.statements(f"{OLD}; {setup}", begin, *build()[:2], send=send, **AS_DBT)

    assert replies.sqlstates == [sqlstate]


@pytest.mark.parametrize("name", ["x", "n" * 50, "n" * 63, "é" * 25])
def test_derived_names_are_those_that_the_server_would_have_chosen(compare, name):
    column = "c" * 40
    table = f's."{name}"'
    hooks = [
        f"create index on {table} (a); create index on {table} (a)",
        f"create index on {table} ({column}, a, (a + 1), lower(b)) include (b)",
        f"alter table {table} add unique ({column}), add unique (a, b), add primary key (a)",
        f"alter table {table} add check (a > 0), add check (a < 9), add check (a <> {column})",
        f"alter table {table} add exclude (b with =), add foreign key (a) references s.parent",
    ]
    names = "select relname from pg_class where relnamespace = 's'::regnamespace union all"
    names += " select conname from pg_constraint where connamespace = 's'::regnamespace order by 1"
    texts = statements(*hooks, name=name, query=f"select 2 as a, 'b'::text b, 1 as {column}")
    setup = f"create schema s; create table {table} (); {PARENT}"
    forced = len(compare.proxy.events("swap_finished", forced_by=None))

    assert compare.statements(setup, *texts, names, **AS_DBT).errors == []
    compare.proxy.wait_for("swap_finished", count=forced + 1, forced_by=None)


def test_under_autocommit_the_name_is_never_missing(db, proxy, send):
    db.sql(OLD)
    create, first, second = build()
    with db.wire() as direct:
        succeed(direct, create, first)
        assert try_to_read(db).sqlstates == ["42P01"]
        succeed(direct, "drop table s.x__dbt_tmp", "alter table s.x__dbt_backup rename to x")

    wire = proxy.wire(**AS_DBT)
    succeed(wire, create, first, send=send)
    assert try_to_read(db).rows == OLD_ROWS
    succeed(wire, second, send=send)
    assert try_to_read(db).rows == NEW_ROWS


def test_under_autocommit_the_live_table_stays_if_the_second_rename_never_comes(db, proxy):
    db.sql(f"{OLD}; create index i on s.x (a)")
    with proxy.wire(**AS_DBT) as wire:
        succeed(wire, *build()[:2])
    db.wait_until_ended(wire.pid)

    assert db.indexes("s.x") == ["i"]


@pytest.mark.parametrize(
    "between", ["table s.x__dbt_backup", "create index concurrently on s.x__dbt_backup (a)"]
)
def test_under_autocommit_another_statement_finds_the_first_rename_done(compare, send, between):
    create, first, second = build()

    assert compare.statements(OLD, create, first, between, second, send=send, **AS_DBT).errors == []


def test_under_autocommit_the_first_rename_outlives_a_failed_one(compare, send):
    create, first, second = build()
    failing = "alter table s.missing rename to y"

    replies = compare.statements(
        OLD, create, first, failing, second, "table s.x", send=send, **AS_DBT
    )

    assert (replies.sqlstates, replies.rows) == (["42P01"], NEW_ROWS)


CREATE, FIRST, SECOND = build()
PARTITIONED = [
    "create table s.x__dbt_tmp (a int, b text) partition by list (a)",
    "create table s.part partition of s.x__dbt_tmp default",
    "insert into s.x__dbt_tmp values (2, 'new')",
]


@pytest.mark.parametrize(
    ("texts", "disabled"),
    [
        ([CREATE, FIRST, "select 1", SECOND], []),
        ([CREATE, FIRST, "select 1 / 0", SECOND], []),
        ([CREATE, "begin", FIRST, "commit", "begin", SECOND, "commit"], []),
        ([*PARTITIONED, FIRST, SECOND], []),
        ([CREATE, FIRST, SECOND], ["--disable", "late-swap"]),
    ],
    ids=["statement between", "error between", "two blocks", "partitioned", "no late-swap"],
)
def test_renames_that_commit_apart_keep_views_and_row_security(
    db, start_proxy, send, texts, disabled
):
    db.sql(
        f"{OLD}; create view s.v as table s.x; alter table s.x enable row level security;"
        "create policy few on s.x using (exists (select from s.v where s.v.a = s.x.a))"
    )
    policies = db.sql("table pg_policies")
    wire = start_proxy(db, *disabled).wire(**AS_DBT)

    replies = send_each(wire, [*texts, drop_backup()], send)

    assert set(replies.sqlstates) <= {"22012"}
    assert (db.sql("table s.v"), db.sql("table pg_policies")) == ([(2, "new")], policies)
    assert db.value("select relrowsecurity from pg_class where oid = 's.x'::regclass")


def test_a_rollback_leaves_the_old_table_with_its_names(db, proxy, send):
    db.sql(f"{OLD}; create index i on s.x (a)")
    wire = up_to_commit(proxy, "create index i on s.x (b)", send=send)

    replies = succeed(wire, "rollback", "table s.x", send=send)

    assert replies.rows == OLD_ROWS
    assert db.indexes() == ["i"]
    assert proxy.events("swap_finished") == []


def test_an_event_trigger_sees_the_hooks_on_the_new_table_and_then_the_renames(db, proxy):
    db.sql(f"{OLD}; create table seen (n serial, what text); grant all on seen to public")
    db.admin(
        "create function note() returns event_trigger language plpgsql as $$ begin"
        " insert into seen (what) select object_identity from pg_event_trigger_ddl_commands();"
        " end $$; create event trigger note on ddl_command_end execute function note()"
    )

    rebuild(proxy, "comment on table s.x is 'c'")

    seen = [what for (what,) in db.sql("select what from seen order by n")]
    assert seen == ["s.x__dbt_tmp", "s.x__dbt_tmp", "s.x__dbt_backup", "s.x"]


def test_dbts_grants_and_docs_do_not_force_the_swap(db, proxy, dbt_project):
    config = {
        "materialized": "table",
        "grants": {"select": ["md5_user"]},
        "persist_docs": {"relation": True, "columns": True},
        "post_hook": ["create index if not exists by_id on {{ this }} (id)", "vacuum {{ this }}"],
    }
    columns = [{"name": "id", "description": "The key"}, {"name": "absent", "description": "No"}]
    model = {"name": "m", "description": "A model", "config": config, "columns": columns}
    view = model | {"name": "v", "config": config | {"materialized": "view", "post_hook": []}}
    project = dbt_project(
        {
            "models/m.sql": "select 1 as id",
            "models/v.sql": "select 1 as id",
            "models/schema.yml": {"version": 2, "models": [model, view]},
        }
    )

    for _ in range(2):
        project.run(proxy, "run")

    swaps = proxy.events("swap_finished")
    assert sorted((e["table"], e.get("forced_by")) for e in swaps) == [
        ("shop.m", None),
        ("shop.v", None),
    ]
    for name in ("shop.m", "shop.v"):
        assert db.value("select col_description(%s::regclass, 1)", [name]) == "The key"
        assert db.value("select has_table_privilege('md5_user', %s, 'select')", [name])
    assert (db.indexes(), db.vacuum_count("shop.m")) == (["by_id"], 1)


@pytest.mark.parametrize("autocommit", [False, True])
def test_a_swap_behind_a_transaction_pooler_keeps_everything(db, start_proxy, cleanup, autocommit):
    """The hook has the form that the index macro of dbt-postgres-utils gives it."""
    db.sql(f"{OLD}; create view s.v as table s.x; alter table s.x enable row level security")
    proxy = start_proxy(cleanup.enter_context(transaction_pooler(db)))
    hook = 'create index if not exists "x__index_on_a" on "s"."x" ("a")'

    for _ in range(2):
        rebuild(proxy, hook, autocommit=autocommit)

    assert (db.sql("table s.v"), db.indexes("s.x")) == ([(2, "new")], ["x__index_on_a"])
    assert db.value("select relrowsecurity from pg_class where oid = 's.x'::regclass")
    assert [event.get("forced_by") for event in proxy.events("swap_finished")] == [None, None]


def test_many_old_indexes_go_with_the_backup_and_not_under_the_lock(db, proxy, send):
    hooks = [f"create index if not exists i{number} on s.x (a)" for number in range(17)]
    db.sql(";".join([OLD, *hooks]))

    rebuild(proxy, *hooks, send=send)

    assert len(db.indexes("s.x")) == len(hooks)
    [event] = proxy.events("rewrite")
    assert [sql.split(" RENAME")[0] for sql in event["ran"]] == [
        f"ALTER INDEX s.i{number}" for number in range(17)
    ]


def test_large_old_indexes_go_with_the_backup_and_not_at_the_commit(db, proxy):
    """The time that it takes to delete their files would count as locked_ms."""
    hook = "create index if not exists i on s.x (a) with (fillfactor = 10)"
    db.sql(f"{OLD}; insert into s.x select generate_series(1, 100000); {hook}")
    old = db.value("select 's.i'::regclass::oid")

    wire = up_to_commit(proxy, hook)
    succeed(wire, "commit")

    assert (db.indexes("s.x"), db.indexes("s.x__dbt_backup")) == (["i"], [f"ddlgate_{old}"])
