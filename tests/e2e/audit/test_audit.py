"""When dbt disconnects, each index that the swap lost is logged."""

import pytest

from support import messages
from support.comparison import succeed
from support.swap import AS_DBT, DROP_BACKUP, NODE, RENAME, TABLE, commented, swap

HOOK = "create index t_a on t (a)"
DEFINITION = "CREATE INDEX t_a ON public.t USING btree (a)"


def committed_swap(*hooks):
    return ["begin", *swap(*hooks), "commit", DROP_BACKUP]


def leave(db, wire):
    """Says goodbye, and waits for the backend to end, which it does after the audit."""
    wire.send(messages.TERMINATE)
    assert wire.read_until_closed() == []
    db.wait_until_ended(wire.pid)


def missing(proxy):
    """The definitions in all of the warnings that the proxy will ever log."""
    proxy.stop()
    assert proxy.events("check_skipped") == []
    return [event["sql"] for event in proxy.events("index_missing")]


def audit(db, proxy, *texts, **options):
    wire = proxy.wire(**AS_DBT)
    succeed(wire, *texts, **options)
    leave(db, wire)
    return missing(proxy)


def test_a_missing_index_is_logged_with_its_model_and_no_literal(db, proxy, send):
    db.sql(f"{TABLE}; create unique index t_b on t (lower(b)) where b <> 'hunter2' and a > 42")

    [definition] = audit(db, proxy, *committed_swap(HOOK), send=send)

    [event] = proxy.events("index_missing")
    assert (event["level"], event["node"], event["table"]) == ("warn", NODE, "public.t")
    assert definition == (
        "CREATE UNIQUE INDEX t_b ON public.t USING btree (lower(b))"
        " WHERE ((b <> ?::text) AND (a > ?))"
    )


@pytest.mark.parametrize(
    "hook",
    [
        "create index t_a on t (b)",
        "create index t_a on t (a, b)",
        "create index t_a on t using hash (a)",
        "create index t_a on t (a) where a > 0",
    ],
)
def test_an_index_that_is_redefined_under_its_name_is_no_loss(db, proxy, hook):
    db.sql(TABLE)

    assert audit(db, proxy, *committed_swap(hook)) == []


def test_the_name_on_another_table_is_no_substitute(db, proxy):
    db.sql(f"{TABLE}; create table other (a int)")

    assert audit(db, proxy, *committed_swap(), "create index t_a on other (a)") == [DEFINITION]


def test_a_plain_index_is_no_substitute_for_a_primary_key(db, proxy):
    db.sql("create table t (a int primary key)")

    [definition] = audit(db, proxy, *committed_swap(HOOK))

    assert "UNIQUE INDEX t_pkey" in definition


@pytest.mark.parametrize(
    "texts",
    [
        committed_swap(HOOK),
        committed_swap('create index "0cc175b9c0f1b6a831c399e269772661" on t (a)'),
        committed_swap('create index "x public.t USING y" on t (a)'),
        [*committed_swap(), "create index concurrently later on t (a)"],
        [*swap(), DROP_BACKUP, HOOK],
        ["begin", *swap(), "rollback", "drop index t_a"],
        ["begin", "savepoint s", *swap(), "rollback to s", "commit", "drop index t_a"],
        ["begin", *swap()],
        [*committed_swap(HOOK), "set search_path = ''"],
        [RENAME, "create view t as select 1 a"],
    ],
    ids=[
        "same name",
        "hash name",
        "awkward name",
        "after the commit",
        "autocommit",
        "rolled back",
        "rolled back to a savepoint",
        "never committed",
        "search path changed",
        "now a view",
    ],
)
def test_there_is_no_false_alarm(db, proxy, texts):
    db.sql(TABLE)

    assert audit(db, proxy, *texts) == []


def test_the_order_of_the_new_tables_columns_does_not_matter(db, proxy):
    db.sql(TABLE)

    assert audit(db, proxy, RENAME, "create table t (b text, a bigint)", HOOK) == []


def test_an_index_that_is_never_committed_is_missing_and_stays_uncommitted(db, proxy):
    db.sql(TABLE)

    assert audit(db, proxy, *committed_swap(), "begin", HOOK) == [DEFINITION]
    assert db.indexes() == []


def test_a_connection_that_ends_in_a_failed_transaction_is_audited(db, proxy):
    db.sql(TABLE)
    wire = proxy.wire()
    succeed(wire, *committed_swap())
    assert wire.query("begin; select 1 / 0").status == "E"

    wire.close()

    assert proxy.wait_for("index_missing")["sql"] == DEFINITION


def test_each_swap_of_one_connection_is_audited_under_its_own_model(db, proxy):
    db.sql(f"{TABLE}; create materialized view m as select 1 a; create index m_a on m (a)")
    other = "alter table m rename to m__dbt_backup; create materialized view m as select 2 a"

    audit(db, proxy, *committed_swap(), commented(other, node="model.shop.m"))

    found = {event["node"]: event["table"] for event in proxy.events("index_missing")}
    assert found == {NODE: "public.t", "model.shop.m": "public.m"}


def test_a_second_swap_of_a_table_does_not_hide_what_the_first_lost(db, proxy):
    db.sql(TABLE)

    assert audit(db, proxy, *committed_swap(), *committed_swap()) == [DEFINITION]


def test_the_audit_sees_the_loss_that_the_index_rule_would_have_prevented(db, start_proxy):
    db.sql(TABLE)
    proxy = start_proxy(db, "--disable", "index")
    texts = committed_swap("create index if not exists t_a on t (a)")

    assert audit(db, proxy, *texts) == [DEFINITION]


def test_the_audit_can_be_disabled(db, start_proxy):
    db.sql(TABLE)

    assert audit(db, start_proxy(db, "--disable", "audit"), *committed_swap()) == []


def test_only_dbt_is_audited(db, proxy):
    db.sql(TABLE)
    wire = proxy.wire()
    succeed(wire, RENAME, "create table t (a int)")

    leave(db, wire)

    assert missing(proxy) == []


def test_behind_a_lock_the_client_does_not_wait_and_the_audit_gives_up(db, proxy):
    db.sql(TABLE)
    wire = proxy.wire()
    succeed(wire, *committed_swap("create index t_b on t (b)"))

    with db.locked("t", "access exclusive"):
        leave(db, wire)

    assert proxy.wait_for("check_skipped")["sqlstate"] == "55P03"
    assert proxy.events("index_missing") == []


@pytest.mark.needs_postgres(14)
def test_the_audit_does_not_keep_a_dead_clients_locks(db, proxy):
    db.sql("create table kept (a int)")
    wire = proxy.wire(application_name="dbt")
    wire.query("set client_connection_check_interval = 100")
    wire.query("begin; alter table kept rename to kept__dbt_backup")
    wire.send(messages.query("select pg_sleep(600)"))

    wire.close()

    assert db.value("select count(*) from kept") == 0
