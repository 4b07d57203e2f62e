"""The index rule loses nothing, and fails or delays no rename that would have gone well."""

import re

import pytest

from support import messages
from support.comparison import succeed
from support.database import SUPERUSER
from support.swap import AS_DBT, DROP_BACKUP, RENAME, TABLE, is_moved_aside, swap
from support.vacuum_setup import start_query
from support.wait import wait_until
from support.wire import Wire

RENAME_BACK = "alter table t__dbt_backup rename to t"


@pytest.mark.parametrize(
    "guard",
    [
        "create unique index t_u on t (a)",
        "create unique index t_u on t (lower(b)) where a > 0",
        "alter table t add exclude using btree (a with =)",
    ],
)
def test_a_table_that_is_renamed_back_still_refuses_a_duplicate(compare, send, guard):
    setup = f"{TABLE}; {guard}; insert into t values (1, 'x')"
    texts = [RENAME, RENAME_BACK, "insert into t values (1, 'x') on conflict do nothing"]

    assert compare.statements(setup, *texts, send=send).tags[-1] == "INSERT 0 0"


@pytest.mark.parametrize("kind", ["view", "materialized view"])
def test_a_backup_that_a_view_reads_keeps_its_indexes(compare, kind):
    compare.statements(f"{TABLE}; create {kind} v as select a from t", RENAME)

    assert list(map(is_moved_aside, compare.db.indexes("t__dbt_backup"))) == [True]


@pytest.mark.parametrize("client", [{}, AS_DBT], ids=["psql", "dbt"])
def test_a_plain_index_is_dropped_and_logged_by_its_own_name(db, proxy, client):
    db.sql(TABLE)

    succeed(proxy.wire(**client), "begin", *swap(), "commit")

    assert db.indexes() == []
    assert any("DROP INDEX IF EXISTS public.t_a" in e["ran"] for e in proxy.events("rewrite"))


CONTRACT = "create table transactions__dbt_tmp (a int, constraint transactions_pk primary key (a))"


@pytest.mark.parametrize(
    "revoked",
    [
        "usage on language plpgsql",
        "select on pg_language",
        "select on pg_index, pg_class, pg_locks",
        "execute on function current_setting(text)",
        "execute on function set_config",
        'execute on function jsonb_build_object(variadic "any")',
        "execute on function has_language_privilege(text, text), current_setting(text)",
    ],
)
def test_nothing_fails_where_our_sql_may_not_run(db, proxy, send, revoked):
    db.admin(f"revoke {revoked} from public")
    conversations = [
        [RENAME],
        ["begin", RENAME, "commit"],
        ["begin", *swap(), "commit", DROP_BACKUP],
        [*swap(), DROP_BACKUP],
        ["vacuum t"],
    ]
    messages_of_several = [
        [f"select 1; {RENAME}"],
        ["begin", f"select 1; {CONTRACT}", "commit"],
        [f"begin; set transaction isolation level serializable; {RENAME}; commit"],
        [f"set transaction isolation level serializable; {RENAME}"],
    ]
    cases = [(texts, send) for texts in conversations]
    for texts, sender in cases + [(texts, Wire.query) for texts in messages_of_several]:
        db.sql(f"drop table if exists t, t__dbt_backup, transactions__dbt_tmp; {TABLE}")
        with proxy.wire(**AS_DBT) as wire:
            assert succeed(wire, *texts, send=sender).notices == []
    # Our SQL does not read pg_language, and so can still do its work.
    assert bool(proxy.events("rewrite_skipped")) == ("pg_language" not in revoked)


@pytest.mark.parametrize("revoked", ["usage on language plpgsql", "select on pg_language"])
def test_a_rename_amid_a_batch_succeeds_where_our_sql_may_not_run(db, proxy, revoked):
    db.sql(TABLE)
    db.admin(f"revoke {revoked} from public")
    batch = [messages.extended(sql) for sql in ("insert into t values (1)", RENAME)]

    assert proxy.wire().exchange(*batch, messages.SYNC).tags == ["INSERT 0 1", "ALTER TABLE"]
    assert db.value("select count(*) from t__dbt_backup") == 1


@pytest.mark.parametrize(
    ("encoding", "name"), [("MULE_INTERNAL", b"t_\x81\xe9"), ("WIN1252", b"t_\x81")]
)
def test_a_name_with_no_equivalent_in_utf8_is_freed(create_db, start_proxy, send, encoding, name):
    db = create_db(options=f"encoding '{encoding}'")
    wire = start_proxy(db).wire(client_encoding=encoding, **AS_DBT)
    index = b'create index "%s" on t (a)' % name
    succeed(wire, "create table t (a int)", index)

    succeed(wire, "begin", *swap(), index, "commit", DROP_BACKUP, send=send)


def test_a_server_that_rejects_do_is_asked_once_outside_any_transaction(fake_server, start_proxy):
    proxy = start_proxy(fake_server, "--upstream-sslmode", "disable")
    client, server = fake_server.take_login(proxy)
    server.read_packet()
    version = messages.parameter_status("server_version", "13.14.0")
    server.send(messages.authentication(messages.AUTH_OK), version, messages.ready())
    client.read_until()
    assert b"DO LANGUAGE" in server.read_until("S").of("P")[0].body
    server.send(messages.error("0A000", "DO is not supported"), messages.ready())

    for sql, tag in [("begin", "BEGIN"), (RENAME, "ALTER TABLE"), (RENAME, "ALTER TABLE")]:
        client.send(messages.query(sql))
        assert bytes(server.read()) == messages.query(sql)
        server.send(messages.message("C", messages.cstring(tag)), messages.ready("T"))
        assert client.read_until().kinds == "CZ"
    assert len(proxy.events("rewrite_skipped")) == 1


@pytest.mark.parametrize("hold", ["comment on index t_a is 'x'", "alter index t_a rename to t_b"])
@pytest.mark.parametrize("texts", [[RENAME], swap()], ids=["lone rename", "swap"])
def test_a_transaction_that_holds_an_index_can_go_on_to_read_the_table(
    db, proxy, background, hold, texts
):
    db.sql(TABLE)
    other, wire = db.wire(), proxy.wire(**AS_DBT)
    succeed(other, "begin", hold)
    swapping = background(succeed, wire, "begin", *texts, "commit")
    waits = "select wait_event_type in ('Lock', 'Timeout') from pg_stat_activity where pid = %s"
    wait_until(lambda: swapping.done() or db.value(waits, [wire.pid], user=SUPERUSER))

    succeed(other, "table t", "commit")

    swapping.result()


def test_the_sessions_planner_settings_do_not_make_our_sql_be_compiled(db, proxy):
    db.sql(TABLE)
    wire = proxy.wire(user=SUPERUSER, **AS_DBT)
    explaining = "load 'auto_explain'; set auto_explain.log_min_duration = 0"
    succeed(wire, f"{explaining}; set auto_explain.log_nested_statements = on")
    succeed(wire, "set jit = on; set enable_nestloop = off; set enable_seqscan = off")

    succeed(wire, "begin", *swap(), "commit", DROP_BACKUP, "vacuum t")

    plans = [entry.text for entry in db.log() if "Query Text" in entry.text]
    assert any("pg_index" in plan for plan in plans)
    assert [plan for plan in plans if "JIT:" in plan] == []
    assert wire.query("show jit; show enable_nestloop").rows == [(b"on",), (b"off",)]


@pytest.mark.needs_postgres(16)
@pytest.mark.parametrize("token", ["1_000", "0xFF", "0b1_0", "1_0.0_1e+1_0", "json_object('a': 1)"])
def test_syntax_that_our_grammar_lacks_hides_no_statement(compare, token):
    compare.statements(TABLE, f"select {token}; {RENAME}; select {token}")

    assert compare.db.indexes() == []


def test_the_first_line_of_a_blocked_rename_says_what_it_is_for(db, proxy):
    db.sql(TABLE)
    with db.locked("t", "access share"):
        wire = start_query(proxy, RENAME)
        db.wait_until_blocked(wire.pid)
        shown = db.value("select query from pg_stat_activity where pid = %s", [wire.pid])

    assert re.fullmatch(rf"/\* ddlgate \(.*index.*\) for: {RENAME} \*/", shown.split("\n")[0])


def test_a_held_index_does_not_run_out_the_statement_timeout(compare):
    def scenario(wire):
        with compare.db.wire() as other:
            succeed(other, "begin", "comment on index t_a is 'x'")
            return succeed(wire, RENAME)

    compare.run(TABLE, scenario, statement_timeout="1500")


def test_many_held_indexes_make_no_deadlock(db, proxy, background):
    names = [f"t_{number}" for number in range(12)]
    db.sql(";".join([TABLE, *(f"create index {name} on t (a)" for name in names)]))
    other = db.wire()
    succeed(other, "begin", *(f"comment on index {name} is 'x'" for name in names))
    wire = proxy.wire()
    renaming = background(succeed, wire, "begin", RENAME, "rollback")
    wait_until(lambda: renaming.done() or wire.pid in db.blocked())

    succeed(other, "table t", "commit")

    renaming.result()
