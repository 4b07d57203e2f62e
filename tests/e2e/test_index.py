"""What the index rule does to a table, and that it spoils no swap that works without it."""

import pytest

from support import messages
from support.comparison import succeed
from support.database import SUPERUSER
from support.messages import SYNC, extended
from support.swap import AS_DBT, DROP_BACKUP, RENAME, TABLE, is_moved_aside, swap

HOOK = "create index if not exists t_a on t (a)"
PARTITIONED = """
    create table {0} (a int) partition by list (a);
    create table {1} partition of {0} default;
    create index {0}_a on only {0} (a);
    create index {1}_a on {1} (a);
    alter index {0}_a attach partition {1}_a"""


def rebuild(endpoint, *hooks, **options):
    succeed(endpoint.wire(), "begin", *swap(*hooks), "commit", DROP_BACKUP, **options)


def test_a_hooks_index_is_lost_directly_and_kept_through_the_proxy(db, proxy, send):
    db.sql(TABLE)
    rebuild(db, HOOK, send=send)
    assert db.indexes() == []

    db.sql(HOOK)
    rebuild(proxy, HOOK, send=send)
    assert db.indexes("t") == ["t_a"]


def test_the_rule_can_be_disabled(db, start_proxy):
    db.sql(TABLE)
    rebuild(start_proxy(db, "--disable", "index"), HOOK)

    assert db.indexes() == []


def test_every_plain_index_is_dropped_and_no_other_tables(compare, send):
    setup = f"""{TABLE};
        create index on t (a, b); create index on t (lower(b)) where a > 0;
        create index on t using hash (b); alter table t cluster on t_a;
        create table child () inherits (t); create index child_a on child (a)"""

    compare.statements(setup, RENAME, send=send)

    assert compare.db.indexes() == ["child_a"]


@pytest.mark.parametrize(
    "setup",
    [
        "create table t (a int constraint t_a primary key)",
        "create table t (a int constraint t_a unique deferrable)",
        "create table t (a int, constraint t_a exclude (a with =))",
        "create table t (a int); create unique index t_a on t (a);"
        " create table other (a int references t (a))",
        "create table t (a int not null); create unique index t_a on t (a);"
        " alter table t replica identity using index t_a",
        PARTITIONED.format("t", "part"),
        PARTITIONED.format("parent", "t"),
    ],
    ids=["primary", "unique", "exclusion", "foreign key", "replica", "partitioned", "attached"],
)
def test_an_index_that_something_needs_is_moved_aside(compare, send, setup):
    census = "select count(*) from pg_index union all select count(*) from pg_constraint"

    replies = compare.statements(setup, RENAME, census, send=send)

    [name] = compare.db.indexes("t__dbt_backup")
    assert replies.errors == []
    assert is_moved_aside(name)


def test_a_hooks_constraint_and_statistics_survive_rebuilds(db, proxy):
    hooks = [
        "alter table t add constraint t_key primary key (a)",
        "create statistics if not exists t_stats on a, b from t",
    ]
    db.sql(";".join([TABLE, *hooks]))
    with db.wire() as direct:
        succeed(direct, "begin", *swap())
        assert direct.query(hooks[1]).notices[0]["C"] == "42710"
        assert direct.query(hooks[0]).sqlstates == ["42P07"]

    for _ in range(2):
        rebuild(proxy, *hooks)
        assert db.indexes() == ["t_key"]
        assert db.sql("select stxname from pg_statistic_ext") == [("t_stats",)]


def test_a_table_can_be_set_aside_twice(compare):
    back = "alter table t__dbt_backup rename to t"

    replies = compare.statements("create table t (a int primary key)", RENAME, back, RENAME)

    assert replies.errors == []
    assert len(compare.db.indexes()) == 1


@pytest.mark.parametrize(
    ("texts", "sqlstates"),
    [
        (["create table t__dbt_backup ()", RENAME], ["42P07"]),
        (["alter materialized view t rename to t__dbt_backup"], ["42809"]),
        (["begin", RENAME, "rollback"], []),
        (["begin", RENAME], []),
        (["begin", "savepoint s", RENAME, "rollback to s", "commit"], []),
        (["begin", RENAME, "select 1 / 0", "commit"], ["22012"]),
        (["begin", "select 1 / 0", RENAME, "commit"], ["22012", "25P02"]),
        (["begin read only", RENAME, "commit"], ["25006"]),
    ],
)
def test_a_failed_or_undone_rename_leaves_every_index(compare, send, texts, sqlstates):
    setup = f"{TABLE}; alter table t add constraint t_key primary key (a)"

    replies = compare.statements(setup, *texts, send=send, **AS_DBT)

    assert replies.sqlstates == sqlstates
    assert compare.db.indexes("t") == ["t_a", "t_key"]


PREPARE = messages.parse(RENAME, "s")
RUN_PREPARED = messages.bind("s") + messages.execute()
FAILURE = extended("select 1 / 0")


@pytest.mark.parametrize(
    "requests",
    [
        [PREPARE, messages.describe_statement("s"), SYNC],
        [PREPARE, messages.bind("s"), messages.describe_portal(), SYNC],
        [PREPARE, messages.bind("s"), SYNC, messages.execute(), SYNC],
        [PREPARE, messages.close_statement("s"), RUN_PREPARED, SYNC],
        [PREPARE, SYNC, messages.query("deallocate s; prepare s as select 1"), RUN_PREPARED, SYNC],
        [messages.parse("select 1", "s"), PREPARE, SYNC, RUN_PREPARED, SYNC],
        [messages.parse(RENAME), extended("select 1"), SYNC],
        [messages.parse(RENAME), SYNC, messages.query("select 1"), messages.bind(), SYNC],
        [FAILURE, extended(RENAME), SYNC],
        [extended(RENAME), FAILURE, SYNC],
        [extended(RENAME), messages.execute(), SYNC],
        [extended(RENAME), messages.FLUSH],
        [extended(f"select 1; {RENAME}"), SYNC],
    ],
    ids=[
        "described",
        "bound",
        "portal gone",
        "closed",
        "deallocated",
        "name taken",
        "replaced",
        "displaced by a query",
        "batch already failed",
        "batch fails later",
        "portal run twice",
        "never synced",
        "two statements",
    ],
)
def test_a_prepared_rename_that_does_not_take_effect_does_nothing(compare, requests):
    compare.pipeline(TABLE, *requests, **AS_DBT)

    assert compare.db.indexes("t") == ["t_a"]


def test_a_prepared_rename_frees_the_names_each_time_that_it_runs(compare):
    restore = messages.query("alter table t__dbt_backup rename to t; create index on t (b)")

    replies = compare.pipeline(
        TABLE, PREPARE, SYNC, RUN_PREPARED, SYNC, restore, RUN_PREPARED, SYNC
    )

    assert replies.tags.count("ALTER TABLE") == 3
    assert compare.db.indexes() == []


def test_a_whole_swap_can_be_one_batch(compare):
    batch = map(extended, [*swap("create index t_b on t (b)"), "select 1"])

    assert compare.pipeline(TABLE, *batch, SYNC).errors == []
    assert compare.db.indexes() == ["t_b"]


def test_the_unnamed_statement_and_a_suspended_portal_outlive_the_rename(compare):
    replies = compare.pipeline(
        TABLE,
        messages.parse("select generate_series(1, 2)"),
        messages.bind(),
        messages.execute(max_rows=1),
        PREPARE + messages.bind("s", "p") + messages.execute("p"),
        messages.execute(),
        messages.bind() + messages.execute(),
        extended("select name from pg_prepared_statements union all select name from pg_cursors"),
        SYNC,
    )

    assert [value for (value,) in replies.rows[:4]] == [b"1", b"2", b"1", b"2"]
    assert compare.db.indexes() == []


@pytest.mark.parametrize(
    ("text", "sqlstates"),
    [
        ("alter table v rename to v__dbt_backup", []),
        ("alter table t_a rename to t_a__dbt_backup", []),
        ("alter table if exists missing rename to t__dbt_backup", []),
        ("alter table if exists missing.t rename to t__dbt_backup", []),
        ("alter table missing rename to t__dbt_backup", ["42P01"]),
        ("alter table elsewhere.public.t rename to t__dbt_backup", ["0A000"]),
        ("alter table pg_class rename to t__dbt_backup", ["42501"]),
    ],
)
def test_what_is_no_table_of_ours_gets_the_servers_answer(compare, send, text, sqlstates):
    replies = compare.statements(f"{TABLE}; create view v as table t", text, send=send, **AS_DBT)

    assert replies.sqlstates == sqlstates
    assert len(compare.db.indexes("t")) == 1


@pytest.mark.parametrize(
    "texts",
    [
        ["revoke all on t from dbt"],
        ["begin", "declare c cursor for table t"],
        [
            "create table u (a int primary key)",
            "alter table t add foreign key (a) references u initially deferred",
            "begin",
            "insert into t values (null)",
        ],
    ],
    ids=["no privileges", "open cursor", "pending triggers"],
)
def test_a_table_in_an_awkward_state_still_gives_up_its_names(compare, texts):
    assert compare.statements(TABLE, *texts, RENAME, "commit", **AS_DBT).errors == []
    assert "t_a" not in compare.db.indexes()


def test_another_roles_table_is_refused_as_directly_and_not_waited_for(db, proxy, send):
    db.admin(f"{TABLE}; grant all on t to public")

    with db.locked("t", "access share"):
        direct, proxied = (send(each.wire(), RENAME) for each in (db, proxy))

    assert proxied.sqlstates == ["42501"]
    assert proxied.comparable() == direct.comparable()
    assert db.indexes() == ["t_a"]


def test_another_roles_statistics_are_skipped_and_logged(db, proxy):
    db.sql(TABLE)
    db.admin("create statistics theirs on a, b from t")

    rebuild(proxy, HOOK)

    skipped = proxy.wait_for("rewrite_skipped", sqlstate="42501")
    assert "theirs" in skipped["sql"]
    assert db.indexes("t") == ["t_a"]


def test_a_view_is_renamed_without_locking_the_table_beneath(db, proxy):
    db.sql(f"{TABLE}; create view v as table t")

    with db.locked("t", "access exclusive"):
        succeed(proxy.wire(**AS_DBT), "alter table v rename to v__dbt_backup")


@pytest.mark.parametrize(
    ("kind", "indexing"),
    [("table", "alter table t add primary key (a)"), ("materialized view", HOOK)],
)
def test_a_swap_waits_for_a_vacuum_without_deadlock(db, proxy, kind, indexing):
    db.sql(f"create {kind} t as select 1 a; {indexing}")
    [index] = db.indexes()
    vacuum, swapper = db.wire(), proxy.wire(**AS_DBT)

    # The VACUUM gets the table first, and asks for the index once the swap is waiting too.
    with db.connect(autocommit=False) as gate:
        gate.execute(f"comment on {kind} t is 'held'")
        vacuum.send(messages.query("vacuum t"))
        db.wait_until_blocked(vacuum.pid)
        swapper.send(messages.query(RENAME))
        db.wait_until_blocked(swapper.pid)

    assert vacuum.read_until().tags == ["VACUUM"]
    assert swapper.read_until().tags == ["ALTER TABLE"]
    assert index not in db.indexes()


@pytest.mark.parametrize(
    ("setting", "sqlstate"), [("lock_timeout", "55P03"), ("statement_timeout", "57014")]
)
def test_a_timeout_behind_a_reader_looks_as_it_does_directly(db, proxy, send, setting, sqlstate):
    db.sql(TABLE)

    with db.locked("t", "access share"):
        direct, proxied = (send(each.wire(**{setting: "100"}), RENAME) for each in (db, proxy))

    assert proxied.sqlstates == [sqlstate]
    assert proxied.comparable() == direct.comparable()
    assert db.indexes() == ["t_a"]


def test_a_swap_that_waited_for_another_frees_the_new_tables_names(db, proxy):
    db.sql(TABLE)
    first, second = proxy.wire(), proxy.wire()
    succeed(first, "begin", *swap(HOOK, "create index t_b on t (b)"))
    second.send(messages.query("alter table t rename to second__dbt_backup"))
    db.wait_until_blocked(second.pid)

    succeed(first, "commit")

    assert second.read_until().errors == []
    assert db.indexes() == []


@pytest.mark.parametrize("change", ["alter index t_a rename to moved", "drop index t_a"])
def test_an_old_snapshot_does_not_cost_another_table_its_index(db, proxy, change):
    db.sql(TABLE)
    wire = proxy.wire(**AS_DBT)
    succeed(wire, "begin isolation level repeatable read", "select 1")
    db.sql(f"{change}; create table u (a int); create index t_a on u (a)")

    succeed(wire, RENAME, "commit")

    assert db.indexes() == db.indexes("u") == ["t_a"]


@pytest.mark.parametrize(
    "action",
    ["raise notice 'saw %', tg_tag", "raise 'not allowed'", "assert false", "perform from t"],
)
def test_an_event_trigger_on_our_statements_is_neither_seen_nor_fatal(db, proxy, send, action):
    db.sql(TABLE)
    db.admin(
        f"create function f() returns event_trigger language plpgsql as $$ begin {action}; end $$;"
        "create event trigger e on ddl_command_start when tag in ('DROP INDEX')"
        " execute function f()"
    )

    assert send(proxy.wire(), RENAME).kinds.lstrip("12") == "CZ"
    assert "t_a" not in db.indexes()


@pytest.mark.parametrize(
    "texts",
    [[RENAME], ["begin", RENAME, "commit"], ["begin", f"select 1; {RENAME}", "commit"]],
    ids=["alone", "in a transaction", "amid a message in a transaction"],
)
def test_a_role_that_may_not_use_plpgsql_can_still_swap(db, proxy, texts):
    db.sql(TABLE)
    db.admin("revoke usage on language plpgsql from public")

    succeed(proxy.wire(**AS_DBT), *texts, DROP_BACKUP)

    assert "plpgsql" in proxy.wait_for("rewrite_skipped")["reason"]


def test_a_session_that_takes_a_role_without_plpgsql_can_still_swap(db, proxy):
    db.sql(f"{TABLE}; create table u ()")
    db.admin("revoke usage on language plpgsql from public")

    wire = proxy.wire(user=SUPERUSER)
    succeed(wire, "alter table u rename to u__dbt_backup", "set role dbt", RENAME)


def test_a_cursor_that_takes_the_name_of_a_renames_portal_frees_nothing(db, proxy):
    db.sql(TABLE)
    before = db.indexes()
    client = proxy.wire()
    client.query("begin")
    client.exchange(messages.parse(RENAME) + messages.bind(portal="p") + SYNC)
    client.query("close p; declare p cursor for select 1")

    assert len(client.exchange(messages.execute("p") + SYNC).rows) == 1
    client.query("commit")
    assert db.indexes() == before != []


def test_swapping_a_partition_does_not_wait_for_its_parents_index(db, proxy):
    db.sql(PARTITIONED.format("p", "t"))
    reader = db.wire()
    reader.query("begin; comment on index p_a is 'in use'")

    for endpoint in (db, proxy):
        succeed(endpoint.wire(), "begin", "set lock_timeout = '5s'", RENAME, "rollback")
    assert proxy.wait_for("rewrite", freed=1)
