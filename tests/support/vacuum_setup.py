"""Setting up VACUUMs that run for as long as a test wants, and others that wait for them."""

from . import messages
from .wait import wait_until

WITH_STATUS = ("--http", "127.0.0.1:0")


def create_tables(db, *names):
    db.sql("create schema if not exists shop")
    db.sql(";".join(f"create table {name} as select 1 as id" for name in names))


def obstruct(db, *tables):
    """Keeps a VACUUM of these tables running, and waiting for no lock, until the result is closed.

    A cursor pins each table's first page, and the VACUUM waits to freeze a row there. That row must
    be older than any open transaction.
    """
    wire = db.wire()
    wire.query(";".join(f"select from {table} for update" for table in tables))
    pins = (f"declare c{n} cursor for table {table}; fetch c{n}" for n, table in enumerate(tables))
    replies = wire.query(";".join(["begin", *pins]))
    assert len(replies.rows) == len(tables), replies.errors
    return wire


def start_query(endpoint, sql, **parameters):
    """Sends a Query on a new connection, and returns that without waiting."""
    wire = endpoint.wire(**parameters)
    wire.send(messages.query(sql))
    return wire


def running(db, endpoint, sql):
    """Returns once this VACUUM, of an obstructed table, is running in the server."""
    wire = start_query(endpoint, sql)
    db.wait_until_blocked(wire.pid)
    return wire


def queued(proxy, sql):
    """Returns once this VACUUM is waiting for the mutex."""
    wire = start_query(proxy, sql)
    proxy.wait_for("vacuum_queued", pid=wire.pid)
    return wire


def assert_vacuumed(*wires):
    for wire in wires:
        replies = wire.read_until()
        assert (replies.errors, replies.tags) == ([], ["VACUUM"])


def wait_until_free(proxy):
    """Waits until no VACUUM is running, waiting or deferred. The proxy needs WITH_STATUS."""
    wait_until(
        lambda: not any(map(proxy.status().get, ("holders", "waiters", "owed"))),
        "the mutex to be free",
    )


def advisory_locks(lock_db, granted=True):
    """The pids that hold, or wait for, an advisory lock in that database."""
    rows = lock_db.admin(
        "select distinct pid from pg_locks join pg_database on oid = database"
        " where locktype = 'advisory' and datname = current_database() and granted = %s",
        [granted],
    )
    return [pid for (pid,) in rows]


def lock_sessions(lock_db):
    """The pids of ddlgate's own sessions in that database."""
    rows = lock_db.admin(
        "select pid from pg_stat_activity"
        " where datname = current_database() and application_name like 'ddlgate%'"
    )
    return {pid for (pid,) in rows}


def idle_descriptor_count(proxy):
    """For a new proxy. libuv opens a descriptor of its own with the first connection."""
    with proxy.wire():
        return proxy.descriptor_count() - 2  # The two legs of this one.
