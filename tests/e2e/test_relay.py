"""What no rule matches passes through unchanged."""

import socket

import psycopg
import pytest

from support import messages
from support.comparison import succeed
from support.messages import COPY_DONE, FLUSH, SYNC, copy_data, extended, query
from support.postgres import LOGIN_METHODS
from support.swap import RENAME, TABLE
from support.wire import LoginError

INT4PL = 177
COPY_IN = "copy t from stdin"
ROW = copy_data("1\tone\n")

CONVERSATIONS = {
    "simple": [query("select 1, null; select 'two'"), query(""), query("; -- nothing")],
    "errors": [query("selec"), query("select 1 / 0"), query("begin; select missing"), query("end")],
    "notices": [query("drop table if exists missing; set timezone = 'Asia/Tokyo'")],
    "notifications": [query("listen news"), query("notify news, 'hello'")],
    "extended": [
        messages.parse("select $1::int + generate_series(1, 3)", "s"),
        messages.describe_statement("s"),
        messages.bind("s", "p", [messages.int32(7)], formats=[1], result_formats=[1]),
        messages.describe_portal("p"),
        messages.execute("p", max_rows=2) + FLUSH + messages.execute("p"),
        messages.close_portal("p") + messages.close_statement("s") + extended("") + SYNC,
    ],
    "failed batch": [extended("select 1 / 0"), query("select 1"), extended("select 2"), SYNC, SYNC],
    "deep pipeline": [extended(f"select {n}") + SYNC * (n % 7 == 0) for n in range(400)] + [SYNC],
    "copy out": [query("copy (select generate_series(1, 5000)) to stdout")],
    "copy in": [query(COPY_IN), ROW, copy_data("2\tt"), copy_data("wo\n"), COPY_DONE],
    "copy in, extended": [extended(COPY_IN), SYNC, ROW, FLUSH, SYNC, COPY_DONE, SYNC],
    "copy abandoned": [query(COPY_IN), ROW, messages.copy_fail("changed my mind")],
    "copy refused": [query(COPY_IN), copy_data("x\ty\n"), ROW, COPY_DONE],
    "copy refused, extended": [extended(COPY_IN), SYNC, copy_data("x\ty\n"), COPY_DONE, SYNC],
    "copy never begun": [extended("copy missing from stdin"), SYNC, ROW, COPY_DONE, SYNC],
    "function calls": [messages.function_call(INT4PL, ["2", "3"]), messages.function_call(1)],
    "large values": [query(f"select repeat('y', 3000000), length('{'x' * 100_000}')")],
}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_a_conversation_goes_as_directly_and_the_rules_keep_their_place(compare, name):
    replies = compare.pipeline(TABLE, *CONVERSATIONS[name], query(RENAME), query("vacuum pg_am"))

    assert replies.tags[-2:] == ["ALTER TABLE", "VACUUM"]
    assert compare.db.indexes() == []


def test_messages_may_arrive_a_byte_at_a_time(compare):
    def scenario(wire):
        for byte in query("select 1") + extended(RENAME) + SYNC:
            wire.send(bytes([byte]))
            wire.has_input(timeout=0.002)
        return wire.read_until(count=2)

    assert compare.run(TABLE, scenario).tags == ["SELECT 1", "ALTER TABLE"]


def test_a_client_that_has_closed_its_sending_side_still_gets_its_replies(compare):
    def scenario(wire):
        wire.send(query("select pg_sleep(0.05)"), query(RENAME), extended("select 1"), SYNC)
        wire.socket.shutdown(socket.SHUT_WR)
        return wire.read_until_closed()

    assert compare.run(TABLE, scenario).tags == ["SELECT 1", "ALTER TABLE", "SELECT 1"]


def test_the_greeting_and_the_pid_are_the_servers_own(db, proxy):
    direct, proxied = (each.wire(application_name="mine") for each in (db, proxy))

    assert proxied.greeting.comparable() == direct.greeting.comparable()
    assert proxied.query("select pg_backend_pid()").rows == [(str(proxied.pid).encode(),)]


def test_the_server_gets_the_clients_text_and_nothing_else(db, proxy):
    texts = ["/* as is */ SELECT  1", "not even SQL", "begin", "analyze pg_am", "commit"]
    wire = proxy.wire()

    for text in texts:
        wire.query(text)

    assert db.statements(wire.pid) == [text for text in texts if text != "not even SQL"]


@pytest.mark.parametrize("user", LOGIN_METHODS)
def test_every_login_method_passes_through(proxy, user):
    assert proxy.value("select current_user", user=user) == user


@pytest.mark.parametrize("user", ["password_user", "md5_user", "scram_user"])
def test_a_wrong_password_is_refused(proxy, user):
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        proxy.connect(user=user, password="wrong")


def test_a_refused_login_carries_the_servers_error(db, proxy):
    def refusal(endpoint):
        with pytest.raises(LoginError) as raised:
            endpoint.wire(database="missing")
        return raised.value.fields

    assert refusal(proxy) == refusal(db)


def test_a_notification_reaches_an_idle_client(db, proxy):
    listener = proxy.wire()
    succeed(listener, "listen news")

    db.sql("notify news, 'hello'")

    assert listener.read().comparable() == ("A", ["news", "hello"])


def test_a_notification_is_not_swallowed_with_the_replies_to_our_sql(db, proxy, send):
    db.sql(TABLE)
    wire = proxy.wire()
    succeed(wire, "listen news", "begin")
    db.sql("notify news")

    replies = succeed(wire, RENAME, "commit", "select 1", send=send)

    assert len(replies.of("A")) == 1


@pytest.mark.parametrize("text", ["table t", RENAME])
def test_a_cancel_request_reaches_the_server(db, proxy, text):
    db.sql(TABLE)
    wire = proxy.wire()

    with db.locked("t", "access exclusive"):
        wire.send(query(text))
        db.wait_until_blocked(wire.pid)
        wire.cancel()
        assert wire.read_until().sqlstates == ["57014"]

    assert succeed(wire, "select 1").rows == [(b"1",)]
    assert db.indexes() == ["t_a"]


def test_the_servers_last_words_arrive_before_the_close(db, proxy):
    wire = proxy.wire()

    db.admin("select pg_terminate_backend(%s)", [wire.pid])

    assert wire.read_until_closed().sqlstates == ["57P01"]


def test_a_client_that_vanishes_has_its_transaction_rolled_back(db, proxy):
    db.sql(TABLE)
    wire = proxy.wire()
    succeed(wire, "begin", "insert into t values (1)", "lock table t")

    wire.reset()

    assert db.value("select count(*) from t") == 0


def test_any_number_of_syncs_may_come_among_copy_data(db, proxy):
    db.sql("create table poured (id int)")
    wire = proxy.wire()
    wire.send(messages.query("copy poured from stdin"))
    wire.read_until("G")

    wire.send(messages.SYNC * 100_000, messages.copy_data("1\n"), messages.COPY_DONE)

    assert wire.read_until().tags == ["COPY 1"]
