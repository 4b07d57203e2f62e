"""What the log shows, and what it must never show."""

import json
import re

import pytest

from support import messages
from support.comparison import send_each, succeed
from support.endpoint import OWNER, PASSWORD
from support.swap import AS_DBT, NODE, RENAME, TABLE, commented

SECRET = "hunter2"
SECRET_NUMBER = "4111111111111111"


def shown(proxy, wire):
    """The statements that --log-sql all has logged, once all that `wire` sent is among them."""
    succeed(wire, "rollback; select 'last' as last")
    proxy.wait_for("statement", statement="rollback; select ? as last")
    return [event["statement"] for event in proxy.events("statement")[:-1]]


def test_a_rewrite_shows_who_sent_what_and_what_ran_ahead_of_it(db, proxy, send):
    db.sql(f"{TABLE}; alter table t add constraint t_key primary key (a)")
    key = db.value("select 't_key'::regclass::oid")

    succeed(proxy.wire(), commented(RENAME), send=send)

    event = proxy.wait_for("rewrite")
    assert (event["node"], event["user"], event["database"]) == (NODE, OWNER, db.dbname)
    assert event["statement"] == RENAME
    assert event["ran"] == [
        "DROP INDEX IF EXISTS public.t_a",
        f"ALTER INDEX public.t_key RENAME TO ddlgate_{key}",
    ]


def test_the_node_is_also_read_from_an_appended_comment(db, proxy):
    db.sql(TABLE)

    succeed(proxy.wire(), f"{RENAME}\n{commented(';')}")

    assert proxy.wait_for("rewrite")["node"] == NODE


def test_by_default_only_what_a_rule_did_is_logged(db, proxy):
    db.sql(f"{TABLE}; create table t__dbt_backup ()")
    wire = proxy.wire()

    send_each(wire, ["select 1", RENAME, "vacuum t"])

    proxy.wait_for("vacuum_finished")
    events = [event["event"] for event in proxy.events(pid=wire.pid)]
    assert events == ["vacuum_started", "vacuum_finished"]


def test_log_sql_none_keeps_the_events_and_leaves_out_their_sql(db, start_proxy):
    db.sql(TABLE)
    proxy = start_proxy(db, "--log-sql", "none")

    succeed(proxy.wire(), "vacuum freeze t", RENAME)

    assert proxy.wait_for("rewrite")["freed"] == 1
    assert not re.search("vacuum freeze|alter table|drop index", proxy.log(), re.I)


def test_log_sql_all_shows_every_statement_each_time_that_it_runs(db, start_proxy):
    proxy = start_proxy(db, "--log-sql", "all")
    wire = proxy.wire()
    run = messages.bind("s", values=[SECRET]) + messages.execute() + messages.SYNC

    succeed(wire, "select 1;\n  select 'two'")
    wire.exchange(messages.parse("select $1::text", "s"), run)
    wire.exchange(run)

    assert shown(proxy, wire) == ["select ?; select ?", "select $1::text", "select $1::text"]
    assert SECRET not in proxy.log()


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_an_event_is_one_line_whatever_the_names_hold(db, start_proxy, log_format):
    name = '"two\nlines\r\x1b[31m \' ö"'
    db.sql(f"create table {name} (a int); create index on {name} (a)")
    proxy = start_proxy(db, "--log-format", log_format)

    succeed(proxy.wire(), commented(f"alter table {name} rename to t__dbt_backup", node=r"a\nb"))
    proxy.close_clients()
    proxy.stop()

    lines = proxy.log().splitlines()
    [rewrite] = [line for line in lines if "rewrite" in line]
    assert "DROP INDEX IF EXISTS" in rewrite
    assert "\x1b" not in proxy.log()
    if log_format == "json":
        assert all({"time", "level", "event"} <= json.loads(line).keys() for line in lines)
    else:
        assert all(re.match(r"[-\dT:.]{23}Z (info |warn |error) \w+", line) for line in lines)
        assert f"user={OWNER} database={db.dbname}" in rewrite


TEXTS_WITH_SECRETS = [
    f"select '{SECRET}', E'{SECRET}', N'{SECRET}', U&'{SECRET}', $${SECRET}$$, $q${SECRET}$q$",
    f"select {SECRET_NUMBER}, {SECRET_NUMBER}.5e3, x'{SECRET_NUMBER}'",
    f"select 'it''s {SECRET}', 'one'\n'{SECRET}'",
    f"select '{SECRET}'::int",
    f"select 1 /* {SECRET} */ -- {SECRET}",
    f"alter role dbt password '{SECRET}' nonsense",
    f'create user u password "{SECRET}"',
    f"create user u password {SECRET}",
    f"copy t from 's3://bucket' credentials 'aws_secret_access_key={SECRET}'",
    f"select '{SECRET}",
    f"select 'ääääääää', 'öö', $${SECRET}",
    f"select /* '{SECRET}'",
    f"select 'it's {SECRET}'",
    f"selec '{SECRET}'",
    rf"select 'it\'s {SECRET}'",
    rf"select 'a\' {SECRET} --'",
    rf"select 'a\', ' {SECRET} --'",
    rf"select E'a\' {SECRET} \\', '{SECRET}'",
    rf"select 'a\\\' {SECRET} --'",
    rf"select U&'\{SECRET}'",
    f"select '{(SECRET + ' ') * 20_000}'",
    f"select {'1,' * 4090} '{SECRET} {SECRET} {SECRET}'",
    f"do $$ begin raise '{SECRET}'; end $$",
    f"vacuum (index_cleanup '{SECRET}') t",
    f"vacuum t '{SECRET}",
    f"create table t__dbt_tmp (b text default '{SECRET}', constraint t_a unique (b))",
    f"select '{SECRET}'; {RENAME}; select '{SECRET}'",
]


@pytest.mark.parametrize("strings", ["on", "off"])
def test_no_literal_reaches_the_log(db, start_proxy, send, strings):
    db.sql(TABLE)
    proxy = start_proxy(db, "--log-sql", "all")
    wire = proxy.wire(user="password_user", standard_conforming_strings=strings, **AS_DBT)

    send_each(wire, TEXTS_WITH_SECRETS, send)

    assert len(shown(proxy, wire)) == len(TEXTS_WITH_SECRETS)
    assert re.findall(f".{{0,60}}(?:{SECRET}|{SECRET_NUMBER}|{PASSWORD})", proxy.log()) == []


@pytest.mark.parametrize(
    ("setting", "text"),
    [
        ("standard_conforming_strings = off", rf"select 'a\' {SECRET} --'".encode()),
        ("client_encoding = sjis", f"select E'表', ' {SECRET} --'".encode("shift_jis")),
    ],
    ids=["strings", "encoding"],
)
def test_no_literal_reaches_the_log_just_after_a_setting_changes(db, start_proxy, setting, text):
    proxy = start_proxy(db, "--log-sql", "all")
    wire = proxy.wire()

    replies = wire.exchange(*map(messages.extended, [f"set {setting}", text]), messages.SYNC)

    assert replies.errors == []
    assert len(shown(proxy, wire)) == 2
    assert SECRET not in proxy.log()


def test_a_name_in_another_encoding_leaves_the_log_valid(db, proxy):
    db.sql("create table größe (a int); create index größe_a on größe (a)")
    wire = proxy.wire(client_encoding="LATIN1")

    succeed(wire, "alter table größe rename to t__dbt_backup".encode("latin-1"))

    assert proxy.wait_for("rewrite")["ran"] == ['DROP INDEX IF EXISTS public."größe_a"']
    assert "\ufffd" not in proxy.log()
