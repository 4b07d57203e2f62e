"""How long a swap holds its exclusive lock.

From outside, that is the wait of a reader that asks again as soon as it has an answer.
"""

from functools import partial

from support.dashboard import Dashboard

from ..rebuilds import REPLAYS, jobs, replay
from ..table import median_figures

HELD = "lock held, from outside, ms"
REPORTED = "locked_ms in swap_finished"
VIEWS_LEFT = "views left"

QUERY = "select id, now() as built_at from generate_series(1, 100) as id"
HOOK = "create index on s.x (id)"
FRESH_TABLE = f"drop schema if exists s cascade; create schema s; create table s.x as {QUERY}"
REPEATS = 9
VIEW_COUNTS = (10, 100, 500, 2000)
# Room for a few hundred locks. The server allows some more than the product.
FEW_LOCKS = {"max_locks_per_transaction": 10, "max_connections": 20}


def small_model(lab, table):
    """How long the exclusive lock is held for a table of 100 rows with one index hook.

    A replay sends dbt's statements with no pause between them, which flatters a direct connection.
    """
    with lab.warehouse() as db, lab.gate(db) as gate:
        db.sql(FRESH_TABLE)
        files = {"models/x.sql": QUERY}
        ways = {
            "direct": (db, files, {"+post-hook": HOOK}),
            "ddlgate": (gate, files, {"+post-hook": HOOK}),
            "indexes:": (db, files, {"+indexes": [{"columns": ["id"]}]}),
        }
        with jobs(lab, ways) as by_name:
            table.measure(
                "dbt", by_name, lambda job: _hold(job.route, db, partial(job.run, schema="s"))
            )
    for name, (protocol, tls) in REPLAYS.items():
        with lab.warehouse(tls) as db, lab.gate(db) as gate:
            db.sql(FRESH_TABLE)
            table.measure(f"replay, {name}", {"direct": db, "ddlgate": gate}, _repeat, db, protocol)
    for case in dict.fromkeys(case for case, _ in table.rows):
        table.target(f"{case}: lock held", table.medians(case, HELD)["ddlgate"], "under", 10, " ms")


def views(lab, table):
    """What the views on a table add to the time under the lock, in replays.

    A direct rebuild drops the views. By hand, one hook has CREATE OR REPLACE VIEW for each of them.
    """
    counts = [0, *sorted({max(lab.scaled(count), VIEW_COUNTS[0]) for count in VIEW_COUNTS})]
    with lab.warehouse() as db, lab.gate(db) as gate:
        ways = {"direct": (db, False), "ddlgate": (gate, False), "hook": (db, True)}
        for count in counts:
            table.measure(f"{count:,} views", ways, _with_views, db, count, "simple")
        table.measure(
            "10 views, extended",
            {"direct": ways["direct"], "ddlgate": ways["ddlgate"]},
            _with_views,
            db,
            10,
            "extended",
        )

    held = {count: table.medians(f"{count:,} views", HELD)["ddlgate"] for count in counts}
    table.target("10 views: added under the lock", held[10] - held[0], "under", 10, " ms")
    if held.keys() >= {100, 2000}:
        growth = ((held[2000] - held[0]) / 2000) / ((held[100] - held[0]) / 100)
        table.target("cost of a view among 2,000 against among 100", growth, "at most", 1.5, "x")

    with lab.warehouse(**FEW_LOCKS) as db, lab.gate(db) as gate:
        for count in counts[2:]:
            case = f"{count:,} views, small lock table"
            table.measure(case, {"direct": db, "ddlgate": gate}, _short_of_locks, db, count)
            failed = table.medians(case, "failed statements")
            what = f"{case}: failed statements beyond direct"
            table.target(what, failed["ddlgate"] - failed["direct"], "at most", 0, "")


def indexes(lab, table):
    """What the old table's indexes, whose names ddlgate frees, add to the time under the lock."""
    with lab.warehouse() as db, lab.gate(db) as gate:
        for count in (1, 10, 100, 1000):
            case = "1 index" if count == 1 else f"{count:,} indexes"
            table.measure(case, {"direct": db, "ddlgate": gate}, _with_indexes, db, count)


def _hold(route, db, rebuild):
    with Dashboard(db, "select built_at from s.x limit 1", pause=0) as reader:
        rebuild()
    assert reader.errors == []
    figures = {HELD: reader.switch_wait * 1e3}
    if route is not db:
        figures[REPORTED] = route.events("swap_finished")[-1]["locked_ms"]
    return figures


def _repeat(route, db, protocol):
    rebuild = partial(replay, route, protocol, HOOK, query=QUERY)
    return median_figures([_hold(route, db, rebuild) for _ in range(REPEATS)])


def _view_definitions(count):
    return [
        f"create or replace view s.v{n} as select id from s.x where id > {n}" for n in range(count)
    ]


def _count_views(db):
    return db.value("select count(*) from pg_views where schemaname = 's'")


def _with_views(way, db, count, protocol):
    route, by_hand = way
    definitions = ";".join(_view_definitions(count))
    rebuild = partial(
        replay, route, protocol, *[definitions] if by_hand and count else [], query=QUERY
    )
    samples = []
    for _ in range(REPEATS if count <= 10 else 1):
        db.sql(f"{FRESH_TABLE}; {definitions}")
        samples.append(_hold(route, db, rebuild) | {VIEWS_LEFT: _count_views(db)})
    return median_figures(samples)


def _short_of_locks(route, db, count):
    """Makes and drops the views one at a time, for which there are locks enough."""
    with db.connect() as connection:
        for sql in [FRESH_TABLE, *_view_definitions(count)]:
            connection.execute(sql)
        old = connection.execute("select 's.x'::regclass::oid").fetchone()
        errors = replay(route, "simple", check=False, query=QUERY).errors
        figures = {
            "new table in place": connection.execute("select 's.x'::regclass::oid").fetchone()
            != old,
            "failed statements": len(errors),
            VIEWS_LEFT: _count_views(db),
        }
        for n in range(count):
            connection.execute(f"drop view if exists s.v{n}")
    return figures


def _with_indexes(route, db, count):
    db.sql(";".join([FRESH_TABLE, *(f"create index x_{n} on s.x (id)" for n in range(count))]))
    return _hold(route, db, partial(replay, route, "simple", HOOK, query=QUERY))
