"""A matched Execute is sent on before the server has answered its Parse and Bind."""

import pytest

from support import messages
from support.comparison import succeed
from support.messages import FLUSH, SYNC, bind, execute, parse, query
from support.rebuild import OLD, build
from support.swap import AS_DBT, RENAME, TABLE

FAILURES = {
    "parse": lambda sql: [parse("select 1", "s"), SYNC, parse(sql, "s"), bind("s"), execute()],
    "bind": lambda sql: [parse(sql), bind(values=["surplus"]), FLUSH, execute(), FLUSH],
    "earlier parse": lambda sql: [parse("selec", "s"), parse(sql), bind(), execute()],
}


@pytest.mark.parametrize("failure", FAILURES)
@pytest.mark.parametrize("sql", [RENAME, "vacuum t"])
@pytest.mark.parametrize("opening", ["begin", ""])
def test_nothing_runs_behind_a_failure(compare, failure, sql, opening):
    batch = FAILURES[failure](sql)

    replies = compare.pipeline(TABLE, query(opening), *batch, SYNC, query("commit"), **AS_DBT)

    assert len(replies.errors) == 1
    assert compare.db.indexes() != []


@pytest.mark.parametrize("failure", FAILURES)
def test_a_commit_that_is_never_reached_swaps_nothing(compare, failure):
    requests = [*map(query, ["begin", *build()]), *FAILURES[failure]("commit"), SYNC]

    replies = compare.pipeline(OLD, *requests, query("rollback; table s.x"), **AS_DBT)

    assert replies.rows == [(b"1", b"old")]


def test_an_error_at_the_clients_sync_reaches_it(compare):
    setup = f"{TABLE}; create table late (a int unique deferrable initially deferred)"
    batch = [messages.extended(sql) for sql in ("insert into late values (1), (1)", RENAME)]

    assert compare.pipeline(setup, *batch, SYNC, **AS_DBT).sqlstates == ["23505"]
    assert compare.db.indexes() != []


@pytest.mark.parametrize("sql", [RENAME, "vacuum t"])
def test_a_cancel_reaches_a_parse_that_waits_ahead_of_it(db, proxy, sql):
    db.sql(TABLE)
    succeed(db.wire(), "begin", "lock t")
    wire = proxy.wire(**AS_DBT)
    wire.send(parse("table t", "reader"), messages.extended(sql), SYNC)
    db.wait_until_blocked(wire.pid)

    wire.cancel()

    replies = wire.read_until()
    assert (replies.sqlstates, replies.status) == (["57014"], "I")
