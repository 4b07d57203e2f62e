"""psycopg 3 in pipeline mode, which sends many requests before it reads a reply."""

import psycopg
import pytest

from compat.rebuild import REBUILD, assert_index_survives_only_through
from support.endpoint import OWNER
from support.swap import TABLE
from support.vacuum_setup import obstruct
from support.vacuums import most_at_once


def test_thousands_of_requests_are_answered_in_order(gate):
    connection = gate.connect()
    with connection.pipeline():
        cursors = [connection.execute("select %s::int, repeat('x', 500)", [n]) for n in range(5000)]
    assert [cursor.fetchone()[0] for cursor in cursors] == list(range(5000))


@pytest.mark.parametrize("prepare", [False, True])
def test_rebuild_in_one_batch_keeps_its_index(gate, tls_db, prepare):
    def rebuild(endpoint):
        with endpoint.connect() as connection, connection.pipeline(), connection.transaction():
            for sql in REBUILD:
                connection.execute(sql, prepare=prepare)

    assert_index_survives_only_through(gate, tls_db, rebuild)


def test_error_after_a_rename_undoes_the_batch(gate, tls_db):
    tls_db.sql(TABLE)
    connection = gate.connect()
    with pytest.raises(psycopg.errors.DivisionByZero), connection.pipeline():
        for sql in [*REBUILD[:2], "select 1 / 0", *REBUILD[2:]]:
            connection.execute(sql)
    assert tls_db.indexes("t") == ["t_a"]
    assert connection.execute("select count(*) from t").fetchall() == [(0,)]


def test_pipelined_vacuum_waits_its_turn(gate, tls_db, background):
    def vacuum_then_select():
        with gate.connect() as connection, connection.pipeline() as pipeline:
            connection.execute("vacuum u")
            pipeline.sync()
            return connection.execute("select 7").fetchall()

    tls_db.user = OWNER  # obstruct() cannot log in by SCRAM.
    tls_db.sql("create table t as select 1 as a; create table u ()")
    with obstruct(tls_db, "t"):
        first = background(gate.sql, "vacuum t")
        gate.wait_for("vacuum_started", table="t")
        second = background(vacuum_then_select)
        gate.wait_for("vacuum_queued", table="u")
    first.result()
    assert second.result() == [(7,)]
    assert [vacuum.table for vacuum in tls_db.vacuums()] == ["t", "u"]
    assert most_at_once(tls_db.vacuums()) == 1
