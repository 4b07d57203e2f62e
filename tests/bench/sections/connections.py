"""What a connection costs to open, and to keep."""

import time

from support import messages
from support.endpoint import OWNER

from .. import load
from ..lab import MAIN_ROUTES
from ..load import MB
from ..meter import Meter, resident_bytes

LOGINS = {
    "plain": (False, OWNER),
    "TLS": (True, OWNER),
    "SCRAM": (False, "scram_user"),
    "TLS and SCRAM": (True, "scram_user"),
}
LOGINS_EACH = 10

RESIDENT = "resident, MB"
EACH = "for each, KB"
GROWTH = "growth, KB"
IDLE_CONNECTIONS = 1000
ENDLESS_RESULT = "select generate_series(1, 1000000000), repeat('x', 1000)"
STALL_SECONDS = 1
# Room for the buffers that any transfer fills; a proxy that kept reading would gain 100s of MB.
FLAT_KB = 1000


def connect(lab, table):
    """Log in, run one query and leave, from 1 client and from 10 at once.

    PgBouncer keeps its server connections, so it alone is spared a new backend and a second login.
    """
    for login, (tls, user) in LOGINS.items():
        with lab.routes(MAIN_ROUTES, tls, user) as routes:
            table.measure(f"{login}, 1 client", routes, _log_in, 1)
            table.measure(f"{login}, 10 clients", routes, _log_in, 10)


def memory(lab, table):
    """Resident memory when idle, with 1,000 idle plaintext connections, and under a stalled reader.

    Each sample is of a new process. The reader asks for an endless result and waits for a second.
    """
    routes = {name: name for name in ("ddlgate", "PgBouncer")}
    cases = [
        ("idle", _idle, RESIDENT, 16, " MB"),
        (f"{IDLE_CONNECTIONS:,} connections", _crowded, EACH, 8, " KB"),
        ("stalled reader", _stalled, GROWTH, FLAT_KB, " KB"),
    ]
    for case, run, metric, limit, unit in cases:
        table.measure(case, routes, _on_new_process, lab, run)
        what = f"{case}: {metric.split(',')[0]}"
        table.target(what, table.medians(case, metric)["ddlgate"], "under", limit, unit)


def _log_in(route, clients):
    options = [f"--client={clients}", f"--jobs={clients}", f"--transactions={LOGINS_EACH}"]
    with Meter(route) as meter:
        rate = load.pgbench(route, "--connect", *options, script="select 1")
    # pgbench first makes one connection to look around.
    logins = clients * LOGINS_EACH + 1
    return {"time, ms": 1e3 * clients / rate} | meter.cpu("CPU, ms", 1e3 / logins)


def _on_new_process(name, lab, run):
    with lab.route(name) as route:
        return run(route, _used_connection(route))


def _used_connection(route):
    wire = load.connect(route)
    load.exchange(wire, messages.query("select 1"))
    return wire


def _idle(route, _wire):
    return {RESIDENT: resident_bytes(route) / MB}


def _crowded(route, _wire):
    before = resident_bytes(route)
    for _ in range(IDLE_CONNECTIONS):
        _used_connection(route)
    return {EACH: (resident_bytes(route) - before) / IDLE_CONNECTIONS / 1000}


def _stalled(route, wire):
    before = resident_bytes(route)
    wire.send(messages.query(ENDLESS_RESULT))
    wire.read_until("D")
    time.sleep(STALL_SECONDS)
    return {GROWTH: (resident_bytes(route) - before) / 1000}
