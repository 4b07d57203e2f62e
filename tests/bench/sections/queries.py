"""Small queries, from pgbench."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import messages

from ..lab import MAIN_ROUTES
from ..load import MB, connect, exchange, pgbench, seed_insert, size_name
from ..meter import Meter
from ..table import percentile

CPU = "CPU, µs/query"
P99 = "p99 latency, ms"

# By the number of clients; enough that logging in is about a hundredth of the proxy's work.
QUERIES_EACH = {1: 5000, 16: 1000}


def small(lab, table):
    """Small queries: pgbench -S in each of its protocols. ddlgate parses every statement."""
    with lab.routes([*MAIN_ROUTES, "HAProxy", "Pgpool-II"]) as routes:
        for protocol in ("simple", "extended", "prepared"):
            for clients, who in ((1, "1 client"), (16, "16 clients")):
                case = f"{protocol}, {who}"
                table.measure(case, routes, _run, clients, QUERIES_EACH[clients], protocol)
                table.ratio_target(case, CPU, "PgBouncer", "at most", 1.15)
                if clients == 16:
                    table.ratio_target(case, CPU, "Pgpool-II", "at most", 0.4)


def log(lab, table):
    """The cost of --log-sql all, with 16 clients and the log in a file."""
    with lab.routes(["direct", "ddlgate", "ddlgate --log-sql all"]) as routes:
        table.measure("pgbench -S", routes, _run, 16, 500, "simple")
        table.measure("pgbench -S, prepared", routes, _run, 16, 500, "prepared")
        for size in (100, 1000):
            script = seed_insert(size, "some words")
            table.measure(f"{size_name(size)} INSERT", routes, _run, 16, 500, "simple", script)


def neighbours(lab, table):
    """Four clients' latency while another sends 4 MB INSERTs with the words vacuum and rename.

    Their 1,000 queries a second are timed from when each was due, so a stall counts in full.
    """
    case = "beside 4 MB seeds"
    with lab.routes(MAIN_ROUTES) as routes:
        table.measure(case, routes, _beside_seeds, messages.query(seed_insert(4 * MB)))
    p99 = table.medians(case, P99)
    table.target("p99 beyond PgBouncer", p99["ddlgate"] - p99["PgBouncer"], "at most", 1, " ms")


def _run(route, clients, each, protocol, script=None):
    options = [f"--client={clients}", f"--transactions={each}", f"--protocol={protocol}"]
    with Meter(route) as meter:
        rate = pgbench(route, *options, script=script)
    return meter.cpu(CPU, 1e6 / (clients * each)) | {"queries/s": rate}


def _latencies_ms(route):
    with tempfile.TemporaryDirectory(prefix="ddlgate-bench-") as logs:
        pgbench(route, "--client=4", "--rate=1000", "--time=3", "--log", f"--log-prefix={logs}/log")
        [path] = Path(logs).iterdir()
        return [int(line.split()[2]) / 1e3 for line in path.read_text().splitlines()]


def _beside_seeds(route, seed):
    seeds = 0
    with connect(route) as wire, ThreadPoolExecutor() as threads, Meter(route) as meter:
        others = threads.submit(_latencies_ms, route)
        while not others.done():
            exchange(wire, seed)
            seeds += 1
    return {
        "median latency, ms": percentile(others.result(), 0.5),
        P99: percentile(others.result(), 0.99),
        "seeds/s": seeds / meter.seconds,
    }
