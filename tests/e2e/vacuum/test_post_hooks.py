"""A VACUUM inside dbt's transaction is answered at once, and runs when that has ended."""

import pytest

from support import messages
from support.comparison import succeed
from support.vacuum_setup import WITH_STATUS, create_tables, obstruct, running, wait_until_free
from support.vacuums import most_at_once
from support.wait import wait_until

COMMIT_STOOD = "the commit stood, but the VACUUM did not"
HOOKS = {
    "plain": {"post_hook": "vacuum {{ this }}"},
    "after_own_commit": {"post_hook": "commit; vacuum {{ this }}"},
    "with_analyze": {"post_hook": "vacuum {{ this }}; analyze {{ this }}"},
}


@pytest.fixture
def proxy(start_proxy, db):
    create_tables(db, "shop.t", "shop.busy", "shop.u")
    return start_proxy(db, *WITH_STATUS)


@pytest.fixture
def deferring(proxy):
    """A dbt connection whose open transaction has added a row and deferred a VACUUM."""
    wire = proxy.wire(application_name="dbt")
    wire.query("begin; insert into shop.t values (2)")
    replies = wire.query("vacuum shop.t")
    assert (replies.kinds, replies.tags, replies.status) == ("CZ", ["VACUUM"], "T")
    return wire


def rows_and_vacuums(db):
    return db.value("select count(*) from shop.t"), db.vacuum_count("shop.t")


def test_dbt_hooks_that_fail_directly_work_through_the_proxy(
    adapter, warehouse, db, start_proxy, dbt_models
):
    project = dbt_models(**HOOKS)
    direct = project.run(warehouse, "run", adapter=adapter, check=False)
    # dbt-redshift sends each statement of a hook by itself, so there a COMMIT ahead is enough.
    refused = {name for name, text in direct.errors.items() if "inside a transaction" in text}
    assert refused == set(HOOKS) - ({"after_own_commit"} if adapter == "redshift" else set())
    earlier = len(warehouse.vacuums())

    project.run(start_proxy(warehouse), "run", adapter=adapter)

    assert {name: db.vacuum_count(f"shop.{name}") for name in HOOKS} == dict.fromkeys(HOOKS, 1)
    assert db.value("select pg_stat_get_analyze_count('shop.with_analyze'::regclass)") == 1
    assert most_at_once(warehouse.vacuums()[earlier:]) == 1


def test_dbt_is_told_of_each_vacuum_that_did_not_happen(
    adapter, warehouse, db, start_proxy, dbt_models
):
    create_tables(db, "shop.bystander", "public.bare")
    project = dbt_models(
        missing={"post_hook": "vacuum shop.nowhere"},
        # A shared catalog is the one table that the database's owner may not vacuum.
        skipped={"post_hook": "vacuum pg_catalog.pg_authid"},
        failed={"post_hook": ["vacuum shop.bystander", "select 1 / 0"]},
        unqualified={"post_hook": "vacuum bare"},
    )
    proxy = start_proxy(warehouse)

    errors = project.run(proxy, "run", adapter=adapter, check=False).errors

    assert COMMIT_STOOD in errors["missing"]
    assert COMMIT_STOOD in errors["skipped"]
    assert "skipping" in errors["skipped"]
    assert "division by zero" in errors["failed"]
    assert "cannot run inside a transaction" in errors["unqualified"]
    built = db.sql("select tablename from pg_tables where tablename = any(%s)", [list(errors)])
    assert sorted(built) == [("missing",), ("skipped",)]
    assert [db.vacuum_count(t) for t in ("shop.bystander", "bare")] == [0, 0]
    failures = proxy.events("vacuum_failed", level="error")
    assert sorted(e["node"] for e in failures) == ["model.shop.missing", "model.shop.skipped"]


@pytest.mark.parametrize("protocol", ["query", "extended"])
@pytest.mark.needs_postgres(15)  # Before that, statistics lag.
def test_the_client_goes_on_only_after_the_vacuum(db, proxy, deferring, protocol):
    assert rows_and_vacuums(db) == (1, 0)
    obstacle = obstruct(db, "shop.t")

    for sql in ("commit", "select pg_stat_get_vacuum_count('shop.t'::regclass)"):
        deferring.send(
            messages.query(sql) if protocol == "query" else messages.extended(sql) + messages.SYNC
        )
    db.wait_until_blocked(deferring.pid)

    assert deferring.read_until("C").tags == ["COMMIT"]
    assert rows_and_vacuums(db) == (2, 0)
    assert not deferring.has_input()
    obstacle.close()
    replies = deferring.read_until(count=2)
    assert replies.tags == ["SELECT 1"]
    assert [int(count) for (count,) in replies.rows] == [1]


def test_a_rollback_still_runs_it(db, deferring):
    assert deferring.query("rollback").kinds == "CZ"
    assert rows_and_vacuums(db) == (1, 1)


@pytest.mark.parametrize(
    "last_words",
    [b"", messages.TERMINATE, messages.extended("insert into shop.t values (3)")],
    ids=["silently", "with_terminate", "in_mid_batch"],
)
def test_a_client_that_leaves_is_rolled_back_and_it_still_runs(db, proxy, deferring, last_words):
    deferring.send(last_words)
    deferring.close()
    wait_until_free(proxy)
    assert rows_and_vacuums(db) == (1, 1)


def test_an_implicit_transaction_is_never_committed_for_a_client_that_leaves(db, proxy):
    wire = proxy.wire(application_name="dbt")
    wire.send(*map(messages.extended, ["insert into shop.t values (2)", "vacuum shop.t"]))
    wire.send(messages.FLUSH)
    assert wire.read_until("CE", count=2).tags == ["INSERT 0 1", "VACUUM"]
    wire.close()
    wait_until_free(proxy)
    assert rows_and_vacuums(db) == (1, 1)


@pytest.mark.parametrize("ending", ["rollback", "commit", "leave"])
def test_a_failed_transaction_runs_none(db, proxy, deferring, ending):
    assert deferring.query("select 1 / 0").status == "E"
    if ending == "leave":
        deferring.close()
    else:
        assert deferring.query(ending).tags == ["ROLLBACK"]
    proxy.wait_for("vacuum_dropped", pid=deferring.pid)
    wait_until_free(proxy)
    assert rows_and_vacuums(db) == (1, 0)


def test_a_transaction_that_recovers_at_a_savepoint_runs_it(db, deferring):
    for sql in ("savepoint s", "select 1 / 0", "rollback to s"):
        deferring.query(sql)
    assert rows_and_vacuums(db) == (1, 0)
    assert deferring.query("commit").kinds == "CZ"
    assert rows_and_vacuums(db) == (2, 1)


@pytest.mark.parametrize(
    ("function", "sqlstate"), [("pg_cancel_backend", "57014"), ("pg_terminate_backend", "57P01")]
)
def test_a_vacuum_that_is_cut_short_says_that_the_commit_stood(db, deferring, function, sqlstate):
    obstruct(db, "shop.t")
    deferring.send(messages.query("commit"))
    db.admin(f"select {function}({db.wait_until_blocked(deferring.pid)})")

    [error] = deferring.read_until("E").errors
    assert error["C"] == sqlstate
    assert COMMIT_STOOD in error["M"]
    assert rows_and_vacuums(db) == (2, 0)


def test_the_wait_limit_says_that_the_commit_stood_and_names_the_holder(db, start_proxy):
    create_tables(db, "shop.slow", "shop.t")
    proxy = start_proxy(db, "--vacuum-wait-limit", "200ms")
    obstacle = obstruct(db, "shop.slow")
    holder = running(db, proxy, "vacuum shop.slow")

    sql = "begin; insert into shop.t values (2); vacuum shop.t; commit"
    [error] = proxy.wire(application_name="dbt").query(sql).errors

    obstacle.close()
    assert COMMIT_STOOD in error["M"]
    assert f"shop.slow by pid {holder.pid}" in error["M"]
    assert rows_and_vacuums(db) == (2, 0)


def test_dbts_comment_is_enough_to_be_taken_for_dbt(db, proxy):
    wire = proxy.wire(application_name="scheduler")
    wire.query("begin")
    assert not wire.query('/* {"app": "dbt", "node_id": "model.shop.t"} */ vacuum shop.t').errors
    wire.close()
    wait_until(lambda: db.vacuum_count("shop.t") == 1, "the VACUUM")


@pytest.mark.parametrize(
    ("client", "sql"),
    [
        ("psql", "begin; vacuum shop.t"),
        ("psql", "commit; vacuum shop.t"),
        ("psql", "vacuum shop.t; analyze shop.t"),
        ("dbt", "begin; set search_path = shop; vacuum t"),
        ("dbt", "begin; vacuum"),
    ],
)
def test_what_cannot_be_deferred_gets_the_servers_own_refusal(db, proxy, client, sql):
    direct, proxied = (to.wire(application_name=client).query(sql) for to in (db, proxy))
    assert proxied.sqlstates == ["25001"]
    assert proxied.comparable() == direct.comparable()
    assert proxy.status()["owed"] == 0


def test_several_failed_vacuums_give_one_error_and_the_good_one_runs(db, proxy, deferring):
    deferring.query("vacuum shop.gone; vacuum shop.lost; vacuum shop.t")

    replies = deferring.query("commit")

    assert replies.kinds == "CEZ"
    proxy.wait_for("vacuum_failed", count=2)
    assert rows_and_vacuums(db) == (2, 2)


def test_cancelling_a_commit_puts_off_its_other_vacuums(db, proxy, deferring):
    deferring.query("vacuum shop.u")
    with obstruct(db, "shop.busy"):
        running(db, proxy, "vacuum shop.busy")
        deferring.send(messages.query("commit"))
        proxy.wait_for("vacuum_queued", pid=deferring.pid)
        deferring.cancel()

        replies = deferring.read_until()
        assert (replies.kinds, replies.sqlstates) == ("CEZ", ["57014"])
    deferring.close()
    wait_until_free(proxy)
    assert (db.vacuum_count("shop.t"), db.vacuum_count("shop.u")) == (0, 1)


def test_a_skipped_table_is_reported_though_warnings_are_off(db, proxy):
    wire = proxy.wire(application_name="dbt")
    wire.query("set client_min_messages = error")
    wire.query("begin; vacuum pg_catalog.pg_authid")

    assert COMMIT_STOOD in wire.query("commit").errors[0]["M"]
    assert wire.query("show client_min_messages").rows == wire.query("select 'error'").rows


def test_past_the_limit_on_deferred_statements_the_server_answers_for_itself(db, proxy, deferring):
    assert not deferring.query("vacuum shop.t;" * 1023).errors

    assert deferring.query("vacuum shop.t").sqlstates == ["25001"]
    deferring.query("rollback")
    proxy.wait_for("vacuum_dropped", count=1024)


@pytest.mark.parametrize("hook", ["plain", "with_analyze"])
def test_the_backup_is_dropped_before_the_wait_for_the_mutex(db, proxy, dbt_models, hook):
    project = dbt_models(t=HOOKS[hook])
    with obstruct(db, "shop.busy"):
        running(db, proxy, "vacuum shop.busy")
        run = project.start(proxy, "run")
        proxy.wait_for("vacuum_queued", timeout=120)
        assert db.value("select to_regclass('shop.t__dbt_backup')") is None
    run.wait()
    assert db.vacuum_count("shop.t") == 1


@pytest.mark.parametrize(
    "vacuum", ["vacuum (skip_locked) shop.busy", "vacuum shop.seen", "vacuum analyze shop.parent"]
)
def test_a_harmless_warning_is_no_failure(db, proxy, send, vacuum):
    db.admin("""
        create view shop.seen as select 1; alter view shop.seen owner to dbt;
        create extension file_fdw; create server files foreign data wrapper file_fdw;
        create table shop.parent (a int) partition by list (a);
        create foreign table shop.far partition of shop.parent default
            server files options (filename '/dev/null');
        alter table shop.parent owner to dbt; alter table shop.far owner to dbt""")
    with db.locked("shop.busy"):
        direct = succeed(db.wire(), vacuum)
        assert [notice["V"] for notice in direct.notices] == ["WARNING"]

        succeed(proxy.wire(application_name="dbt"), "begin", vacuum, "commit", send=send)

    assert proxy.wait_for("vacuum_finished")["outcome"] == "ok"
    assert proxy.events("vacuum_failed") == []


def test_a_vacuum_with_an_unclosed_list_gets_the_servers_own_error(compare):
    crash = "vacuum s.t (a; " + "/**/" * 17

    replies = compare.statements("select", "begin", crash, "commit", application_name="dbt")

    assert replies.sqlstates == ["42601"]
