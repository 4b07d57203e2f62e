"""asyncpg, which has its own code for the protocol, TLS and SCRAM."""

import asyncio
import ssl

import asyncpg
import pytest

from compat.rebuild import REBUILD, assert_index_survives_only_through
from support.swap import TABLE
from support.vacuums import most_at_once


@pytest.fixture
def run(ca):
    """run(endpoint, scenario) awaits scenario(connection), and returns its result."""

    async def connected(endpoint, scenario):
        connection = await asyncpg.connect(
            host=endpoint.host,
            port=endpoint.port,
            user=endpoint.user,
            password=endpoint.password,
            database=endpoint.dbname,
            ssl=ssl.create_default_context(cafile=ca.cert),
        )
        try:
            return await scenario(connection)
        finally:
            await connection.close()

    return lambda endpoint, scenario: asyncio.run(connected(endpoint, scenario))


def test_rows_come_back_by_cursor_as_they_went_in_by_copy_and_batch(gate, tls_db, run):
    rows = [(n, f"é{n}") for n in range(20000)]

    async def scenario(connection):
        await connection.copy_records_to_table("t", records=rows[:10000])
        await connection.executemany("insert into t values ($1, $2)", rows[10000:])
        async with connection.transaction():
            return [tuple(row) async for row in connection.cursor("select * from t order by a")]

    tls_db.sql(TABLE)
    assert run(gate, scenario) == rows


def test_prepared_rebuild_keeps_its_index(gate, tls_db, run):
    async def rebuild(connection):
        async with connection.transaction():
            for sql in REBUILD:
                await connection.fetch(sql)

    assert_index_survives_only_through(gate, tls_db, lambda endpoint: run(endpoint, rebuild))


def test_rebuild_from_the_statement_cache_keeps_its_index(gate, tls_db, run):
    async def rebuild_repeatedly(connection):
        for _ in range(3):
            for sql in REBUILD:
                await connection.fetch(sql)
            assert tls_db.indexes("t") == ["t_a"]

    tls_db.sql(TABLE)
    run(gate, rebuild_repeatedly)


def test_cancelled_task_cancels_its_query(gate, tls_db, run):
    async def scenario(connection):
        task = asyncio.create_task(connection.fetch("select * from t"))
        await asyncio.to_thread(tls_db.wait_until_blocked)
        task.cancel()
        await asyncio.wait([task])
        return await connection.fetchval("select 7")

    tls_db.sql(TABLE)
    with tls_db.locked("t", "access exclusive"):
        assert run(gate, scenario) == 7


def test_cached_vacuums_take_turns(gate, tls_db, run, background):
    def vacuum_twice(table):
        async def scenario(connection):
            for _ in range(2):
                await connection.fetch(f"vacuum {table}")

        run(gate, scenario)

    tables = ["a", "b", "c"]
    for table in tables:
        tls_db.sql(f"create table {table} as select 1")
    tls_db.slow_vacuums()
    for client in [background(vacuum_twice, table) for table in tables]:
        client.result()
    assert [tls_db.vacuum_count(table) for table in tables] == [2, 2, 2]
    assert most_at_once(tls_db.vacuums()) == 1
