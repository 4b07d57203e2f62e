"""Models so small that ddlgate's own SQL is all cost."""

import statistics
from contextlib import ExitStack, contextmanager

from support.wait import wait_until

from ..distance import Distance
from ..lab import CROWD
from ..meter import Meter
from ..rebuilds import REPLAYS, jobs, replay

ELAPSED = "dbt's elapsed time, s"
TRIPS = "round trips a model"
TIME = "time a model, ms"
ROWS_READ = "rows read a model"

MODELS = 500
QUERY = "select 1 as id, 'one'::text as name"
ROUND_TRIP_SECONDS = 0.02
REPLAYS_EACH = 30


def dbt_runs(lab, table):
    """Real dbt rebuilds 500 tables of one row each, on 4 threads.

    ddlgate runs beside dbt, so with 20 ms the delay lies between ddlgate and the warehouse.
    Both ways pass the same delaying relay, which also counts the round trips, logins included.
    """
    names = [f"model_{number}" for number in range(lab.scaled(MODELS))]
    cases = {
        "loopback": (lambda: lab.db, 0, False),
        "20 ms away": (lambda: lab.db, ROUND_TRIP_SECONDS, False),
        f"{lab.scaled(CROWD):,} relations": (lambda: lab.crowded_db, 0, False),
        "an index each": (lambda: lab.db, 0, True),
    }
    for case, (database, delay, indexed) in cases.items():
        if table.wants(case):
            _measure_runs(lab, table, case, database(), delay, names, indexed)
            table.ratio_target(case, ELAPSED, "direct", "at most", 1.05)
            _trips_target(table, case)


def one_model(lab, table):
    """Replays of one tiny model's rebuild, each on a new connection, without dbt's own work.

    By hand, a hook runs ANALYZE, as ddlgate does. The rows that the server reads are nearly all of
    the catalog, so they show whether any query scans it.
    """
    for name, (protocol, tls) in REPLAYS.items():
        if table.wants(name):
            _measure_replays(lab, table, name, lab.tls_db if tls else lab.db, protocol)
    if table.wants(crowded := f"simple, {lab.scaled(CROWD):,} relations"):
        _measure_replays(lab, table, crowded, lab.crowded_db, "simple")
    growth = (
        table.medians(crowded, ROWS_READ)["ddlgate"] / table.medians("simple", ROWS_READ)["ddlgate"]
    )
    table.target(f"{crowded}: rows read against a small catalog", growth, "at most", 1.1, "x")


def _trips_target(table, case):
    trips = table.medians(case, TRIPS)
    table.target(
        f"{case}: round trips added to a model",
        trips["ddlgate"] - trips["direct"],
        "at most",
        2,
        "",
    )


@contextmanager
def _tables(db, names, indexed=False):
    with db.connect() as connection:
        connection.execute("create schema s")
        for name in names:
            connection.execute(f"create table s.{name} as {QUERY}")
            if indexed:
                connection.execute(f"create index on s.{name} (id)")
    yield
    db.sql("drop schema s cascade")


def _measure_runs(lab, table, case, db, delay, names, indexed):
    config = {"+indexes": [{"columns": ["id"]}]} if indexed else {}
    files = {f"models/{name}.sql": QUERY for name in names}
    with ExitStack() as stack:
        stack.enter_context(_tables(db, names, indexed))
        distance = delay and stack.enter_context(Distance(db, delay))
        direct = distance or db
        gate = stack.enter_context(lab.gate(direct))
        ways = {"direct": (direct, files, config), "ddlgate": (gate, files, config)}
        table.measure(case, stack.enter_context(jobs(lab, ways)), _run, db, distance, slow=True)


def _run(job, db, distance):
    db.admin("vacuum pg_class, pg_attribute, pg_type, pg_depend, pg_statistic")
    before = distance and distance.round_trips
    result = job.run(schema="s")
    trips = {TRIPS: (distance.round_trips - before) / len(result.nodes)} if distance else {}
    return {ELAPSED: result.seconds} | trips


def _measure_replays(lab, table, case, db, protocol):
    with (
        _tables(db, ["x"]),
        Distance(db, 0) as counter,
        lab.gate(db) as gate,
        lab.gate(counter) as counted_gate,
    ):
        ways = {
            "direct": (db, counter, []),
            "ddlgate": (gate, counted_gate, []),
            "analyze hook": (db, counter, ["analyze s.x"]),
        }
        table.measure(case, ways, _replay, db, counter, protocol)
    _trips_target(table, case)


def _rows_read(db):
    """A backend has reported its counts by the time that it is gone."""
    backends = "select from pg_stat_activity where datname = %s"
    wait_until(lambda: not db.cluster.sql(backends, [db.dbname]), "the backends to end")
    return db.cluster.value(
        "select tup_returned from pg_stat_database where datname = %s", [db.dbname]
    )


def _replay(way, db, counter, protocol):
    route, counted_route, hooks = way
    before = counter.round_trips
    replay(counted_route, protocol, *hooks, query=QUERY)
    trips = counter.round_trips - before

    before, seconds = _rows_read(db), []
    for _ in range(REPLAYS_EACH):
        with Meter(db) as meter:
            replay(route, protocol, *hooks, query=QUERY)
        seconds.append(meter.seconds)
    return {
        TIME: statistics.median(seconds) * 1e3,
        TRIPS: trips,
        ROWS_READ: (_rows_read(db) - before) / REPLAYS_EACH,
    }
