"""The model's lock, statement by statement."""

import pytest

from support import messages
from support.jobs import Build, closed, wait_until_unlocked
from support.swap import commented
from support.vacuum_setup import WITH_STATUS
from support.wait import TIMEOUT, wait_until

REPEATABLE_READ = {"default_transaction_isolation": "repeatable read"}
COLUMNS = (
    "select ordinal_position from information_schema.columns"
    " where table_name = 'orders' and table_schema = 'shop' order by ordinal_position"
)


@pytest.fixture
def holder(gateway):
    build = Build(gateway)
    assert build.create() == []
    return build


@pytest.fixture
def start_waiting(background):
    def start(proxy, function):
        count = len(proxy.events("model_waiting"))
        future = background(function)
        proxy.wait_for("model_waiting", count=count + 1)
        return future

    return start


def wait_until_nobody_waits(proxy):
    wait_until(lambda: not proxy.status()["models_waiting"], "the wait to end")


def test_the_wait_is_shown_and_lasts_until_the_backup_is_dropped(gateway, holder, start_waiting):
    waiter = start_waiting(gateway, Build(gateway).rebuild)
    [shown] = gateway.status()["models_waiting"]
    assert (shown["table"], shown["node"]) == ("shop.orders", holder.node)
    assert shown["holder_pid"] == holder.wire.pid

    assert holder.rename() + holder.run("COMMIT", "select 1") == []
    assert gateway.events("model_waited") == []
    assert holder.drop_backup() == []
    assert waiter.result(TIMEOUT) == []
    assert gateway.status()["models_waiting"] == []


def test_others_do_not_wait(db, gateway, holder):
    db.sql("create schema dev; create table dev.orders (); create table shop.other ()")
    assert Build(gateway, schema="dev").rebuild() == []
    assert Build(gateway, "other").rebuild() == []
    assert Build(gateway, "report").create(f"as select * from {holder.this}") == []
    assert gateway.wire().query("select * from shop.orders").errors == []
    assert gateway.events("model_waiting") == []


def test_the_same_model_in_another_database_does_not_wait(gateway, holder, create_db):
    other = create_db()
    other.sql("create schema shop; create table shop.orders ()")
    gateway.dbname = other.dbname
    assert Build(gateway).rebuild() == []
    gateway.close_clients()


def test_a_source_with_the_models_name_does_not_join_two_schemas(db, gateway):
    db.sql("create schema dev; create schema raw")
    db.sql("create table dev.orders (id int); create table raw.orders (id int)")
    for schema in ("shop", "dev"):
        build = Build(gateway, schema=schema)
        source = f'select id from "{db.dbname}"."raw"."orders"'
        assert build.run("BEGIN") + build.stage(f"{source} except table {build.this}") == []
    for schema in ("a", "b"):
        db.sql(f"create schema {schema}; create table {schema}.orders (id int)")
        build = Build(gateway, schema=schema)
        assert build.run("BEGIN") + build.stage(source) + build.append() == []


def test_a_model_that_names_such_a_source_last_takes_turns_too(db, gateway, start_waiting):
    db.sql("create schema raw; create table raw.orders as select 1 as id")
    first, second = Build(gateway), Build(gateway)
    query = f'with old as (table {first.this}) table "{db.dbname}"."raw"."orders" except table old'
    assert first.run("BEGIN") + first.stage(query) + first.append() == []
    waiter = start_waiting(gateway, lambda: second.stage(query) + second.append())
    assert first.run("COMMIT") + waiter.result(TIMEOUT) == []
    assert db.sql("table shop.orders") == [(1,)]


@pytest.mark.parametrize(
    "statement",
    [
        "select max(id) from {0.this}",
        "delete from shop.orders where id < 0",
        'drop table if exists {0.schema}."{0.backup}" cascade',
    ],
)
def test_a_statement_ahead_of_the_build_waits(gateway, holder, start_waiting, statement):
    build = Build(gateway)
    waiter = start_waiting(gateway, lambda: build.run(statement.format(build)) + build.rebuild())
    assert holder.finish() + waiter.result(TIMEOUT) == []


def test_models_whose_cut_names_are_alike_take_turns(db, proxy, start_waiting):
    names = ["x" * 51 + end for end in "ab"]
    db.sql(";".join(f"create table shop.{name} ()" for name in names))
    first, second = (Build(db, name) for name in names)
    assert first.create() + first.rename() + first.run("COMMIT") == []
    assert second.rebuild() == ["42P07"]
    assert second.run("ROLLBACK") + first.drop_backup() == []

    first, second = (Build(proxy, name) for name in names)
    assert first.create() + first.rename() + first.run("COMMIT") == []
    waiter = start_waiting(proxy, second.rebuild)
    assert first.drop_backup() + waiter.result(TIMEOUT) == []


def test_a_first_build_that_finds_the_table_there_fails(db, gateway, start_waiting):
    first, second = (Build(gateway, "alias", node="new") for _ in range(2))
    create = f"create table {first.this} as select 1 as id"
    assert first.run("BEGIN", create) == []
    waiter = start_waiting(gateway, lambda: second.run("BEGIN", create))
    assert first.run("COMMIT") == []
    assert waiter.result(TIMEOUT) == ["42P07"]
    assert db.sql("table shop.alias") == [(1,)]


@pytest.mark.parametrize(
    "end",
    [
        lambda build: build.run("ROLLBACK"),
        lambda build: build.run("select 1 / 0") + build.run("ROLLBACK"),
        lambda build: build.wire.reset(),
        lambda build: build.run("select pg_terminate_backend(pg_backend_pid())"),
    ],
    ids=["rollback", "failure", "client's death", "backend's death"],
)
def test_the_holders_end_frees_the_lock(gateway, holder, start_waiting, background, end):
    waiter = start_waiting(gateway, Build(gateway).rebuild)
    background(end, holder)
    assert waiter.result(TIMEOUT) == []


def test_a_statement_that_fails_leaves_no_lock(gateway):
    failing = Build(gateway)
    assert failing.run(f"create table {failing.tmp} as select 1 / 0") == ["22012"]
    assert Build(gateway).rebuild() == []


def test_the_next_node_on_a_connection_frees_the_lock(gateway):
    build = Build(gateway)
    assert build.stage() + build.append() == []
    build.node = "model.shop.other"
    assert build.run("select 1") + Build(gateway).increment() == []


def test_a_savepoints_rollback_keeps_the_lock(gateway, holder, start_waiting, warehouse, db):
    if warehouse is db:  # Redshift has no savepoints.
        assert holder.run("savepoint a", "select 1 / 0") == ["22012"]
        assert holder.run("rollback to a") == []
    waiter = start_waiting(gateway, Build(gateway).rebuild)
    assert holder.finish() + waiter.result(TIMEOUT) == []


def test_a_dead_clients_statement_keeps_the_lock_until_it_ends(db, gateway, start_waiting):
    db.sql("create trigger pause after insert on shop.orders execute function pause()")
    dying, second = Build(gateway), Build(gateway)
    assert dying.stage() == []
    with closed(db):
        insert = f"insert into {dying.this} table {dying.staging}"
        dying.wire.send(messages.query(commented(insert, dying.node)))
        db.wait_until_blocked()
        dying.wire.reset()
        waiter = start_waiting(gateway, second.increment)
    assert waiter.result(TIMEOUT) == []
    assert db.sql("table shop.orders") == [(1,)]


def test_a_waiter_can_be_cancelled(gateway, holder, start_waiting):
    build = Build(gateway)
    waiter = start_waiting(gateway, build.create)
    build.wire.cancel()
    assert waiter.result(TIMEOUT) == ["57014"]
    wait_until_nobody_waits(gateway)
    assert build.run("ROLLBACK") + holder.finish() + build.rebuild() == []


def test_a_waiter_leaves_with_its_client(db, gateway, holder):
    build = Build(gateway)
    build.wire.send(messages.query(f"create table {build.tmp} ()"))
    gateway.wait_for("model_waiting")
    build.wire.close()
    wait_until_nobody_waits(gateway)
    db.wait_until_ended(build.wire.pid)


def test_the_limit_ends_the_wait_and_lock_timeout_does_not(start_proxy, warehouse):
    proxy = start_proxy(warehouse, "--build-wait-limit", "300ms")
    holder, build = Build(proxy), Build(proxy)
    assert holder.create() + build.run("set lock_timeout = 1") == []
    assert build.create() == ["55P03"]
    assert build.errors[0]["M"].startswith(
        "ddlgate: gave up after 0.3 s (--build-wait-limit) of waiting for the build of "
        f"shop.orders by pid {holder.wire.pid}, running for "
    )


@pytest.mark.parametrize(
    "hook",
    ["create index concurrently on {0.this} (id)", "reindex table concurrently {0.this}"],
)
@pytest.mark.parametrize("opening", [[], ["BEGIN"], ["BEGIN", "select 'pre-hook'"]], ids=str)
def test_the_holder_builds_an_index_concurrently(db, proxy, start_waiting, hook, opening):
    db.sql("create index on shop.orders (id)")
    first, second = Build(proxy), Build(proxy)
    assert first.stage() + first.append() + second.run(*opening) == []
    waiter = start_waiting(proxy, lambda: second.stage() + second.append())
    wait_for_a_long_pause(db, second)
    assert first.run(hook.format(first), "COMMIT") + waiter.result(TIMEOUT) == []
    assert second.run("COMMIT") == []
    assert db.sql("table shop.orders") == [(1,)]
    assert proxy.wait_for("model_waited")["holder_pid"] == first.wire.pid
    wait_until_unlocked(db)


def wait_for_a_long_pause(db, build):
    """A transaction with work in it still has a snapshot for the moment of each poll.

    The pauses grow. So this waits for one of 400 ms, and then for the start of the next.
    """
    paused = (
        "select 1 from pg_stat_activity where pid = %s and backend_xmin is null"
        " and clock_timestamp() - state_change between '%s ms' and '%s ms'"
    )
    for elapsed in ((400, 1000), (20, 100)):
        sql = paused % (build.wire.pid, *elapsed)
        wait_until(lambda sql=sql: db.admin(sql), "a pause between two polls")


@pytest.mark.parametrize("isolation", [{}, REPEATABLE_READ], ids=["read committed", "repeatable"])
def test_a_waiter_holds_up_no_index_on_another_table(db, proxy, start_waiting, isolation):
    first = Build(proxy)
    assert first.create() == []
    waiter = start_waiting(proxy, Build(proxy, **isolation).rebuild)
    db.sql("create index concurrently on gate ((1))", options="-c statement_timeout=10s")
    assert first.finish() + waiter.result(TIMEOUT) == []


@pytest.mark.parametrize("blocked", ["lock public.gate", "swap", "model"])
def test_the_server_finds_a_deadlock_with_a_waiter(db, proxy, start_waiting, background, blocked):
    db.sql("create view old_rows as table shop.orders; create table shop.other ()")
    first, second = Build(proxy), Build(proxy)
    assert first.create() + second.run("BEGIN", "table public.gate", "table old_rows") == []
    other = f'create table {first.schema}."other__dbt_tmp" ()'
    if blocked == "model":
        assert second.run(other) == []

    def ending(build, sqlstates):
        return sqlstates + build.run("ROLLBACK")

    waiter = start_waiting(proxy, lambda: ending(second, second.create()))
    steps = {"swap": first.finish, "model": lambda: first.run(other)}
    step = steps.get(blocked, lambda: first.run(blocked))
    holder = background(lambda: ending(first, step()))
    assert holder.result(TIMEOUT) + waiter.result(TIMEOUT) == ["40P01"]


def test_a_wait_keeps_the_work_of_the_transaction(db, proxy, start_waiting, send):
    first, second = Build(proxy), Build(proxy)
    assert first.create() + second.run("BEGIN", "insert into public.gate default values") == []
    create = commented(f"create table {second.tmp} as select 2 as id", second.node)
    waiter = start_waiting(proxy, lambda: send(second.wire, create).tags)
    assert first.finish() == []
    assert waiter.result(TIMEOUT) == ["SELECT 1"]
    assert second.finish() == []
    assert db.sql("select id from shop.orders, gate") == [(2,)]


@pytest.mark.parametrize("opening", [[], ["BEGIN"]], ids=str)
def test_a_query_that_has_waited_answers_in_the_format_of_its_bind(db, proxy, opening):
    first, second = Build(proxy), Build(proxy)
    assert first.create() + second.run(*opening) + second.stage("select 1 as id") == []
    second.wire.send(
        messages.parse(commented(COLUMNS, second.node)),
        messages.bind(formats=[1], result_formats=[1]),
        messages.execute(),
        messages.SYNC,
    )
    proxy.wait_for("model_waiting")

    assert first.finish() == []
    assert second.wire.read_until().rows == [(messages.int32(1),)]


@pytest.mark.parametrize("portal", ["", "named"])
def test_a_bound_query_keeps_no_snapshot_while_it_waits(db, proxy, portal):
    first, second = Build(proxy), Build(proxy)
    assert first.stage() + first.append() + second.run("BEGIN") == []
    second.wire.send(
        messages.parse(commented(COLUMNS, second.node)),
        messages.bind(portal=portal),
        messages.execute(portal),
        messages.SYNC,
    )
    proxy.wait_for("model_waiting")
    wait_for_a_long_pause(db, second)

    index = f"create index concurrently on {first.this} (id)"
    widen = f"alter table {first.this} add note text"
    assert first.run(index, widen, "COMMIT") == []
    assert second.wire.read_until().rows == [(b"1",), (b"2",)]


def test_a_role_that_may_not_take_advisory_locks_builds_as_before(db, proxy):
    db.admin(
        "do $$ declare f regprocedure; begin"
        " for f in select oid from pg_proc where proname like 'pg%advisory%' loop"
        " execute format('revoke execute on function %s from public', f); end loop; end $$"
    )
    assert Build(proxy).rebuild() + Build(proxy).increment() == []
    assert proxy.events("rewrite_skipped", sqlstate="42501")


@pytest.mark.parametrize("begin", [["BEGIN"], []])
def test_repeatable_read_gets_a_fresh_snapshot_after_the_wait(db, proxy, start_waiting, begin):
    first, second = (Build(proxy, **REPEATABLE_READ) for _ in range(2))
    assert first.run("BEGIN") + first.stage() + first.append() == []
    waiter = start_waiting(proxy, lambda: second.run(*begin) + second.stage() + second.append())
    assert first.run("COMMIT") + waiter.result(TIMEOUT) + second.run("COMMIT") == []
    assert db.sql("table shop.orders") == [(1,)]
    wait_until_unlocked(db)


def test_a_fresh_snapshot_keeps_the_isolation_level(db, proxy, start_waiting):
    first, second = Build(proxy), Build(proxy)
    assert first.create() + second.run("begin isolation level serializable") == []
    waiter = start_waiting(proxy, second.stage)
    assert first.finish() + waiter.result(TIMEOUT) == []
    assert second.wire.query("show transaction_isolation").rows == [(b"serializable",)]


@pytest.mark.parametrize("waits", [True, False])
def test_an_older_snapshot_fails(db, warehouse, gateway, background, waits):
    def overlap(endpoint):
        first, second = Build(endpoint), Build(endpoint)
        for build in (first, second):
            assert build.run("begin isolation level repeatable read", "select 'pre-hook'") == []
        assert first.stage() + first.append() + ([] if waits else first.run("COMMIT")) == []
        staged = background(second.stage)
        if waits and endpoint is gateway:
            gateway.wait_for("model_waiting")
        assert first.run("COMMIT") == []
        return staged.result(TIMEOUT) or second.append() or second.run("COMMIT")

    assert overlap(warehouse) == []
    assert db.sql("delete from shop.orders returning id") == [(1,), (1,)]
    assert overlap(gateway) == ["40001"]
    assert db.sql("table shop.orders") == [(1,)]


def test_an_older_snapshot_sees_that_a_read_committed_job_has_built(db, start_proxy):
    def overlap(first, second):
        late = Build(second, **REPEATABLE_READ)
        assert late.run("BEGIN", "select 'pre-hook'") + Build(first).increment() == []
        return late.stage() or late.append() or late.run("COMMIT")

    assert overlap(db, db) == []
    assert db.sql("delete from shop.orders returning id") == [(1,), (1,)]
    assert overlap(start_proxy(db), start_proxy(db)) == ["40001"]
    assert db.sql("table shop.orders") == [(1,)]


def test_an_incremental_run_does_not_wait_for_a_vacuum(db, proxy):
    with db.locked("shop.orders", "share update exclusive"):
        assert Build(proxy, **REPEATABLE_READ).increment() == []


def test_repeatable_read_alone_is_not_refused(db, proxy):
    for _ in range(2):
        build = Build(proxy, **REPEATABLE_READ)
        assert build.run("BEGIN", "select 1") + build.stage() + build.append() == []
        assert build.run("ROLLBACK") + build.increment() == []
    assert proxy.events("rewrite_skipped") == []


def test_behind_a_pooler_the_next_build_waits_for_the_backup_to_go(
    db, pgbouncer, start_proxy, start_waiting
):
    proxy = start_proxy(pgbouncer)
    first = Build(proxy)
    assert first.create() == []
    waiter = start_waiting(proxy, Build(proxy).rebuild)
    assert first.rename() + first.run("COMMIT") == []
    sleeping = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
    wait_until(lambda: db.admin(sleeping), "the second build to get the lock")
    assert first.drop_backup() + waiter.result(TIMEOUT) == []
    wait_until_unlocked(db)


def test_behind_a_pooler_autocommit_stands_back(db, pgbouncer, start_proxy):
    proxy = start_proxy(pgbouncer)
    build = Build(proxy)
    assert build.run(f"create table {build.tmp} ()") == []
    assert "pooler" in proxy.wait_for("rewrite_skipped")["reason"]
    wait_until_unlocked(db)


def test_the_lock_is_free_while_a_deferred_vacuum_waits(db, proxy, background):
    first = Build(proxy)
    with db.locked("gate"):
        assert (
            first.run("BEGIN") + first.stage() + first.append() + first.run("vacuum public.gate")
            == []
        )
        commit = background(first.run, "COMMIT")
        proxy.wait_for("vacuum_queued")
        assert Build(proxy).increment() == []
    assert commit.result(TIMEOUT) == []


def test_the_rule_can_be_disabled(db, start_proxy):
    proxy = start_proxy(db, "--disable", "model-lock")
    for build in (Build(proxy), Build(proxy)):
        assert build.run("BEGIN") + build.stage() + build.append() == []


def test_a_long_wait_on_redshift_keeps_both_connections_alive(
    db, fake_redshift, start_proxy, clock
):
    proxy = start_proxy(fake_redshift, *WITH_STATUS, env=clock.env)
    holder, build = Build(proxy), Build(proxy)
    assert holder.create() + build.run("begin isolation level repeatable read") == []
    stage = f"create temporary table {build.staging} as table {build.this}"
    build.wire.send(messages.query(commented(stage, build.node)))
    proxy.wait_for("model_waiting")
    clock.advance(proxy, 31)
    assert "waiting for the build of shop.orders" in build.wire.read().fields["M"]
    wait_until(lambda: "SELECT 1" in fake_redshift.statements(build.wire.pid), "a keepalive")

    assert holder.finish() == []
    assert build.wire.read_until().tags == ["SELECT 1"]  # It sees the holder's row.


def test_a_seeds_full_refresh_holds_the_lock_from_its_drop(gateway, start_waiting):
    first, second = Build(gateway), Build(gateway)
    first.node = second.node = "seed.shop.orders"
    drop = f"drop table if exists {first.this} cascade"
    load = ["BEGIN", f"create table {first.this} (id int)", f"insert into {first.this} values (1)"]
    assert first.run("BEGIN", drop, "COMMIT") == []
    waiter = start_waiting(gateway, lambda: second.run(drop, *load, "COMMIT"))
    assert first.run(*load, "COMMIT") + waiter.result(TIMEOUT) == []
