"""Past each limit comes a clear refusal or back-pressure, under a cap on the proxy's memory."""

import os
from contextlib import suppress

import pytest

from support import ROOT, messages, procfs
from support.comparison import succeed
from support.database import SUPERUSER
from support.vacuum_setup import create_tables, obstruct, running
from support.wait import wait_until
from support.wire import LoginError

# A sanitizer's own memory would swamp the figures, and not fit under any cap.
RELEASE_BINARY = os.environ.get("DDLGATE_TEST_RELEASE_BINARY", ROOT / "build/release/ddlgate")

MB = 1_000_000
MIB = 1 << 20
SMALL = 100 * MB
MEMORY_CAP = 768 * MIB

INSPECT_LIMIT = 16 * MIB
INSPECTION_MEMORY_LIMIT = 256 * MIB
PENDING_LIMIT = 65536
REMEMBERED_LIMIT = 32 * MIB
SCRIPT_STATEMENT_LIMIT = 4096

# Several times what it takes, and a fraction of what decoding each name with the grammar would.
CPU_SECONDS_FOR_LONGEST_TEXT = 5

# In seconds. Short of the login deadline, whose timer would wake a connection that was forgotten.
PROMPTLY = 20

HELD = "ddlgate_inspection_bytes"
READ_FROM_CLIENTS = 'ddlgate_bytes_total{from="client"}'
RENAME = "alter table if exists t rename to t__dbt_backup"
DEEP = "+".join(["1"] * 200_000)


@pytest.fixture
def start_capped(start_proxy, db):
    # Or the server would copy each huge statement into its log.
    for setting in ("log_statement = none", "log_min_duration_statement = -1"):
        db.admin(f"alter database {db.dbname} set {setting}")
    db.admin(f"alter database {db.dbname} set log_min_error_statement = panic")

    def start(*limits):
        wrapper = ["prlimit", f"--data={MEMORY_CAP}", *limits]
        return start_proxy(db, "--http", "127.0.0.1:0", wrapper=wrapper, binary=RELEASE_BINARY)

    return start


@pytest.fixture
def capped(start_capped):
    return start_capped()


def last_words(wire, *data):
    """Sends what will be refused, and returns the error."""
    with suppress(ConnectionError):
        wire.send(*data)
    error = wire.read_until("E").errors[0]
    assert error["S"] == "FATAL"
    assert error["M"].startswith("ddlgate: ")
    return error


def skip_bytes(wire, count):
    block = bytearray(MIB)
    while count:
        received = wire.socket.recv_into(block, min(count, MIB))
        assert received, "the connection closed early"
        count -= received


def assert_recovers(proxy):
    proxy.close_clients()
    wait_until(lambda: proxy.metrics()[HELD] == 0, "the memory to be given back", PROMPTLY)
    assert proxy.value("select 1") == 1


def test_a_client_past_the_limit_is_refused_until_another_leaves(start_capped):
    proxy = start_capped("--nofile=100")
    limit = proxy.wait_for("listening")["client_limit"]
    admitted = [proxy.wire() for _ in range(limit)]

    with pytest.raises(LoginError) as refusal:
        proxy.wire()
    assert refusal.value.fields["C"] == "53300"
    assert str(limit) in refusal.value.fields["M"]

    admitted.pop().close()
    wait_until(lambda: proxy.status()["connections"] < limit, "a place to come free")
    assert all(wire.query("select 1").rows for wire in [*admitted, proxy.wire()])


def test_a_flood_of_requests_waits_for_the_server_and_is_all_answered(db, capped, background):
    count, request = 16 * PENDING_LIMIT, messages.close_portal()
    db.sql("create table t ()")
    wire = capped.wire()
    with db.locked("t", "access exclusive"):
        sending = background(wire.send, messages.query("table t"), request * count, messages.SYNC)
        db.wait_until_blocked(wire.pid)
        wait_until(lambda: capped.metrics()[HELD] > 0, "requests to be held back")
        assert capped.value("select 1") == 1
        assert capped.metrics()[READ_FROM_CLIENTS] < PENDING_LIMIT * len(request) + MIB

    assert wire.read_until().kinds == "TCZ"
    skip_bytes(wire, count * len(messages.message("3")))
    assert wire.read() == messages.Message("Z", b"I")
    sending.result()
    assert capped.peak_rss() < SMALL


def prepare_many(sql, close=False):
    """Messages that prepare more than REMEMBERED_LIMIT of text."""
    padded = f"{sql} /* {'x' * 50_000} */"
    for name in map(str, range(REMEMBERED_LIMIT // len(padded) + 1)):
        yield messages.parse(padded, name) + messages.close_statement(name) * close


def test_past_the_limit_statements_are_prepared_without_being_remembered(capped):
    wire = capped.wire()
    for message in prepare_many("vacuum t"):
        assert not wire.exchange(message, messages.SYNC).errors
    assert "32 MiB" in capped.wait_for("statement_unread")["reason"]
    assert capped.peak_rss() < SMALL
    assert_recovers(capped)


@pytest.mark.parametrize(("sql", "close"), [("select 1", False), ("vacuum t", True)])
def test_ordinary_and_closed_statements_do_not_count_as_remembered(capped, sql, close):
    wire = capped.wire()
    for message in prepare_many(sql, close):
        assert not wire.exchange(message, messages.SYNC).errors
    wait_until(lambda: capped.metrics()[HELD] == 0, "nothing to be remembered")


def test_clients_that_stall_in_mid_message_fail_nobody_elses_statement(db, capped):
    db.sql("create table t (a text); create index t_a on t (a)")
    unfinished = messages.query(" " * (5 * MIB))[:-1]
    holders = [capped.wire() for _ in range(61)]
    for wire in holders:
        wire.send(unfinished)
    wait_until(lambda: capped.metrics()[READ_FROM_CLIENTS] > len(holders) * len(unfinished))
    assert "memory" in capped.wait_for("statement_unread")["reason"]

    succeed(
        capped.wire(), "begin", f"insert into t values ('{'x' * 2000}') -- {'x' * MB}", "commit"
    )
    succeed(capped.wire(), RENAME)
    assert db.indexes() == []  # The rules still apply to short messages.
    assert all(wire.exchange(b"\0").kinds == "IZ" for wire in holders)
    assert capped.peak_rss() < INSPECTION_MEMORY_LIMIT + SMALL
    assert_recovers(capped)


def test_32_concurrent_inserts_of_15_mb_all_commit(db, capped, background):
    db.sql("create table t (a int)")
    insert = b"insert into t values (1) -- " + b"x" * (15 * MB)

    for each in [background(succeed, capped.wire(), "begin", insert, "commit") for _ in range(32)]:
        each.result()

    assert db.value("select count(*) from t") == 32
    assert capped.peak_rss() < INSPECTION_MEMORY_LIMIT + SMALL


@pytest.mark.parametrize("stage", ["queued", "running"])
def test_notifications_for_a_client_that_is_not_reading_stay_in_the_server(db, capped, stage):
    count, size = 20_000, 7900
    create_tables(db, "held", "mine")
    listener = capped.wire()
    succeed(listener, "listen news")
    with obstruct(db, "held"):
        if stage == "queued":
            running(db, capped, "vacuum held")
        listener.send(messages.query("vacuum mine" if stage == "queued" else "vacuum held"))
        db.wait_until_blocked()
        capped.wait_for(
            "vacuum_queued" if stage == "queued" else "vacuum_started", pid=listener.pid
        )
        db.sql(
            f"select pg_notify('news', rpad(n::text, {size})) from generate_series(1, {count}) n"
        )
    waiting_for = "select wait_event from pg_stat_activity where pid = %s"
    wait_until(lambda: db.value(waiting_for, [listener.pid], user=SUPERUSER) == "ClientWrite")

    succeed(capped.wire(), "vacuum mine")

    replies = listener.read_until("AZ", count + 1)
    assert (replies.tags, len(replies.of("A"))) == (["VACUUM"], count)
    assert capped.peak_rss() < SMALL


@pytest.mark.parametrize("opening", ["vacuum", "drop index", "insert into s.t select"])
def test_a_text_of_unicode_names_is_read_in_time_with_its_length(capped, opening):
    names = ",".join(['U&"a"'] * (INSPECT_LIMIT // 6 - 10))
    wire = capped.wire(application_name="dbt")
    succeed(wire, "begin")

    # The server stops at the first word, so the cost is the proxy's alone.
    assert wire.query(f"nonsense; {opening} {names}").sqlstates == ["42601"]

    assert procfs.cpu_seconds(capped.pid) < CPU_SECONDS_FOR_LONGEST_TEXT
    assert capped.peak_rss() < INSPECTION_MEMORY_LIMIT + SMALL


def test_too_many_matched_statements_in_one_message_pass_with_no_rule(db, capped):
    db.sql("create table t (a int); create index t_a on t (a)")
    wire = capped.wire()

    succeed(wire, "begin; commit;" * (SCRIPT_STATEMENT_LIMIT // 2) + RENAME)

    assert "4,096" in capped.wait_for("statement_unread")["reason"]
    assert db.indexes() == ["t_a"]
    assert_recovers(capped)


def test_small_messages_that_grow_by_our_sql_stay_within_the_memory_limit(db, capped):
    db.sql("create table busy ()")
    sql = "table busy;" + f"{RENAME};" * SCRIPT_STATEMENT_LIMIT
    wires = [capped.wire(application_name="dbt") for _ in range(40)]
    with db.locked("busy", "access exclusive"):
        for wire in wires:
            wire.send(messages.query(sql))
            wait_until(lambda w=wire: w.has_input() or w.pid in db.blocked(), "it to be taken")
        assert capped.peak_rss() < INSPECTION_MEMORY_LIMIT + SMALL
        db.admin("select pg_terminate_backend(unnest(%s::int[]))", [db.blocked()])
    assert_recovers(capped)


@pytest.mark.parametrize(
    ("opening", "item", "separator"),
    [
        ("drop sequence if exists", "s{}", ","),
        ("", "drop sequence if exists s{}", ";"),
        ("alter table if exists t", "add constraint k{} unique (a)", ","),
    ],
)
def test_a_statement_with_many_names_stays_within_the_memory_limit(
    capped, opening, item, separator
):
    sql = f"{opening} {separator.join(map(item.format, range(4000)))}"

    assert capped.wire(application_name="dbt").query(sql).errors == []
    assert capped.peak_rss() < SMALL


def test_an_endless_name_is_refused_and_the_transaction_ends(db, capped):
    db.sql("create table t ()")
    wire = capped.wire()
    wire.query("begin; lock table t")
    assert last_words(wire, messages.parse("", "n" * MIB))["C"] == "54000"
    assert db.value("select count(*) from t", options=f"-c lock_timeout={PROMPTLY}s") == 0


def test_an_impossible_length_that_arrives_in_pieces_is_refused(capped):
    wire = capped.wire()
    wire.send(b"Q")
    wait_until(lambda: capped.metrics()[HELD], "the first byte to be read")
    wire.send(messages.int32(0))
    wire.socket.settimeout(PROMPTLY)
    assert wire.read_until_closed().sqlstates == ["08P01"]


@pytest.mark.parametrize("filler", ["a;", "(", "/**/", "+"])
def test_the_longest_text_that_is_inspected_fits_under_the_cap(capped, filler):
    sql = "vacuum t; nonsense " + filler * (INSPECT_LIMIT // len(filler))
    assert capped.wire().query(sql).sqlstates == ["42601"]
    assert_recovers(capped)


@pytest.mark.parametrize("protocol", ["query", "extended"])
def test_a_200_mb_statement_streams_through(capped, protocol):
    replies = getattr(capped.wire(), protocol)(b"select 1 -- " + b"x" * (200 * MB))
    assert replies.rows == [(b"1",)]
    assert capped.wait_for("statement_unread")["bytes"] > 200 * MB
    assert capped.peak_rss() < SMALL


def test_a_2_gb_result_waits_for_a_stalled_reader(db, capped):
    rows, width = 2000, MB
    wire = capped.wire()
    wire.send(messages.query(f"select repeat('x', {width}) from generate_series(1, {rows})"))
    waiting_for = "select wait_event from pg_stat_activity where pid = %s"
    wait_until(lambda: db.value(waiting_for, [wire.pid], user=SUPERUSER) == "ClientWrite")
    assert capped.value("select 1") == 1

    first_row = wire.read_until("D")[-1]
    skip_bytes(wire, (rows - 1) * len(bytes(first_row)))
    assert wire.read_until().tags == [f"SELECT {rows}"]
    assert capped.peak_rss() < SMALL


@pytest.mark.parametrize(
    "sql",
    [
        f"{RENAME}; select {DEEP}",
        f"select {DEEP}; {RENAME}",
        f"create table t__dbt_tmp (id int constraint t_key primary key check (id < {DEEP}))",
    ],
    ids=["after a rename", "before a rename", "in a contract"],
)
def test_a_200_000_term_expression_gets_the_servers_own_error(db, proxy, sql):
    db.sql("create table t (id int constraint t_key primary key)")
    direct = db.wire(application_name="dbt").query(sql)
    assert direct.sqlstates == ["54001"]
    assert proxy.wire(application_name="dbt").query(sql).comparable() == direct.comparable()
    assert db.indexes("t") == ["t_key"]
