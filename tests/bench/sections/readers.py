"""How long a rebuild makes a reader wait. Readers connect to the warehouse directly."""

import time
from concurrent.futures import ThreadPoolExecutor

from support.dashboard import Dashboard
from support.rebuild import OLD, reading

from ..rebuilds import REPLAYS, jobs, replay

WAIT = "worst wait, ms"
LOOKUP = "worst lookup by key, ms"
BYSTANDER = "worst SELECT 1, ms"
ELAPSED = "rebuild, s"

ROWS = 1_000_000
COLUMNS = ("id", "customer_id", "placed_at")
QUERY = """
    select id, id::bigint * 7919 % 100003 as customer_id, id % 9000 as cents,
        timestamp '2026-01-01' + id * interval '1 s' as placed_at
    from (select generate_series(1, {}) as id) as numbers
"""

REPORT_SECONDS = 2
LOCK_TIMEOUT = {"lock_timeout": "100ms"}
RETRY_SECONDS = 0.5


def dbt_case(rows):
    return f"{rows:,} rows, dbt"


def index_hooks(lab, table):
    """A table with three indexes is rebuilt under two readers, of any one row and of a row by key.

    Each hook is DROP INDEX IF EXISTS and then CREATE INDEX, which also works on a direct
    connection. The ways by hand use no proxy. Replays send dbt's statements without dbt.
    A third client reads no table, so its worst wait is one that the busy machine causes.
    """
    for rows, slow in ((lab.scaled(ROWS), False), (lab.scaled(10 * ROWS), True)):
        if table.wants(case := dbt_case(rows)):
            with (
                lab.warehouse() as db,
                lab.gate(db) as gate,
                jobs(lab, _ways(db, gate, rows)) as ways,
            ):
                _create(db, rows)
                table.measure(
                    case, ways, _watch, db, lambda job: job.run(schema="s").seconds, slow=slow
                )
            _targets(table, case)

    rows = lab.scaled(ROWS)
    for name in ("extended", "simple with TLS"):
        if table.wants(case := f"{rows:,} rows, replay, {name}"):
            _measure_replay(lab, table, case, rows, *REPLAYS[name])
            _targets(table, case)


def long_report(lab, table):
    """A report holds a small table for 2 s, a rebuild waits for it, and a reader goes on reading.

    These are replays. By hand, the model has a lock_timeout of 100 ms, and is run again half a
    second after each failure.
    """
    for case, (protocol, tls) in REPLAYS.items():
        with lab.warehouse(tls) as db, lab.gate(db) as gate:
            db.sql(OLD)
            ways = {"direct": (db, {}), "ddlgate": (gate, {}), "lock_timeout": (db, LOCK_TIMEOUT)}
            table.measure(case, ways, _behind_report, db, protocol)
        table.target(
            f"{case}: worst wait", table.medians(case, WAIT)["ddlgate"], "under", 150, " ms"
        )


def _hooks():
    return [
        sql
        for column in COLUMNS
        for sql in (
            f"drop index if exists s.x_by_{column}",
            f"create index x_by_{column} on s.x ({column})",
        )
    ]


def _ways(db, gate, rows):
    files = {"models/x.sql": QUERY.format(rows)}
    after_commit = [{"sql": sql, "transaction": False} for sql in _hooks()]
    return {
        "direct": (db, files, {"+post-hook": _hooks()}),
        "ddlgate": (gate, files, {"+post-hook": _hooks()}),
        "indexes:": (db, files, {"+indexes": [{"columns": [column]} for column in COLUMNS]}),
        "transaction: false": (db, files, {"+post-hook": after_commit}),
    }


def _create(db, rows):
    db.sql(";".join([f"create schema s; create table s.x as {QUERY.format(rows)}", *_hooks()]))


def _measure_replay(lab, table, case, rows, protocol, tls):
    def rebuild(route):
        started = time.perf_counter()
        replay(route, protocol, *_hooks(), query=QUERY.format(rows))
        return time.perf_counter() - started

    with lab.warehouse(tls) as db, lab.gate(db) as gate:
        _create(db, rows)
        table.measure(case, {"direct": db, "ddlgate": gate}, _watch, db, rebuild)


def _watch(way, db, rebuild):
    with (
        Dashboard(db, "select * from s.x limit 1") as any_row,
        Dashboard(db, "select * from s.x where id = 1") as by_key,
        Dashboard(db, "select 1") as bystander,
    ):
        seconds = rebuild(way)
    assert any_row.errors + by_key.errors == []
    assert len(db.indexes("s.x")) == len(COLUMNS)
    waits = {WAIT: any_row, LOOKUP: by_key, BYSTANDER: bystander}
    figures = {metric: reader.worst_wait * 1e3 for metric, reader in waits.items()}
    return figures | {ELAPSED: seconds}


def _targets(table, case):
    ms = table.medians(case, WAIT)
    table.target(f"{case}: worst wait", ms["ddlgate"], "under", 50, " ms")
    table.target(
        f"{case}: direct's wait against it", ms["direct"] / ms["ddlgate"], "at least", 50, "x"
    )


def _end_later(report):
    with report:
        time.sleep(REPORT_SECONDS)
        report.query("commit")


def _behind_report(way, db, protocol):
    route, settings = way
    failures = 0
    with Dashboard(db, "table s.x") as reader, ThreadPoolExecutor() as threads:
        report = threads.submit(_end_later, reading(db))
        started = time.perf_counter()
        while replay(route, protocol, check=not settings, settings=settings).errors:
            failures += 1
            time.sleep(RETRY_SECONDS)
        seconds = time.perf_counter() - started
        report.result()
    assert reader.errors == []
    return {WAIT: reader.worst_wait * 1e3, ELAPSED: seconds, "failed builds": failures}
