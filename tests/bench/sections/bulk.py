"""Large results and COPY."""

import math
import re
import time

from support import messages

from ..lab import EVERY_ROUTE, MAIN_ROUTES
from ..load import MB, connect, drain, exchange, size_name
from ..meter import Meter
from ..table import median_figures

CPU = "CPU, ms/MB"
THROUGHPUT = "throughput, MB/s"
LAST_ROW = "last row to client, ms"
NEXT_REPLY = "next small query, ms"
COPY_END = "end of data to reply, ms"

# pgbench's table has 100,000 rows of about 100 bytes.
ROWS = " union all ".join(["table pgbench_accounts"] * 10)
ROW_SIZE = 100
RESULTS = {"COPY OUT": f"copy ({ROWS}) to stdout", "large SELECT": ROWS}

# psql sends a file in pieces of about this size.
COPY_PIECE = messages.copy_data((b"1234\t".ljust(ROW_SIZE - 1, b"x") + b"\n") * 81)

TAIL_REPEATS = 15
# A yardstick, and the ms allowed beyond it. Batching may add about a millisecond.
BATCHED = ("direct", 1.25)
# Other replies pay only for the extra hop, which PgBouncer has too. The rest allows for noise.
UNBATCHED = ("PgBouncer", 0.1)


def plain(lab, table):
    """About 100 MB in rows of 100 bytes, in plaintext.

    PgBouncer is in session mode; 256K is its pkt_buf. HAProxy is in TCP mode.
    """
    _transfer(lab, table, EVERY_ROUTE, tls=False)
    for case in RESULTS:
        cpu = table.medians(case, CPU)
        best = min(cpu.keys() - {"ddlgate"}, key=cpu.get, default=None)
        table.ratio_target(case, CPU, "PgBouncer", "at most", 0.25)
        table.ratio_target(case, CPU, best, "at most", 0.5)
        for peer in dict.fromkeys(["PgBouncer", best]):
            table.ratio_target(case, THROUGHPUT, peer, "at least", 1)
    table.ratio_target("COPY IN", CPU, "PgBouncer", "at most", 0.5)


def tls(lab, table):
    """About 100 MB in rows of 100 bytes, with TLS on both legs."""
    _transfer(lab, table, [*MAIN_ROUTES, "PgBouncer 256K"], tls=True)
    for case in [*RESULTS, "COPY IN"]:
        table.ratio_target(case, CPU, "PgBouncer", "at most", 0.6)


def tail(lab, table):
    """What batching adds to the end of a transfer, and to the reply after it.

    The last row of a result carries the server's clock. 100 KB is too little to be batched.
    """
    with lab.routes(MAIN_ROUTES) as routes:
        for size in (MB // 10, MB, 10 * MB):
            case = f"{size_name(size)} result"
            table.measure(case, routes, _repeat, _result_tail, size)
            _added_target(table, case, LAST_ROW, *(BATCHED if size >= MB else UNBATCHED))
            _added_target(table, case, NEXT_REPLY, *UNBATCHED)
        table.measure("1 MB COPY IN", routes, _repeat, _copy_tail, MB)
        _added_target(table, "1 MB COPY IN", COPY_END, *BATCHED)


def _added_target(table, case, metric, yardstick, limit):
    ms = table.medians(case, metric)
    what = f"{case}: {metric.split(',')[0]}, beyond {yardstick}"
    table.target(what, ms["ddlgate"] - ms[yardstick], "at most", limit, " ms")


def _transfer(lab, table, names, tls):
    with lab.routes(names, tls) as routes:
        for case, sql in RESULTS.items():
            table.measure(case, routes, _download, sql)
        table.measure("COPY IN", routes, _upload)


def _figures(meter, size):
    return meter.cpu(CPU, 1e3 * MB / size) | {THROUGHPUT: size / MB / meter.seconds}


def _download(route, sql):
    with connect(route) as wire, Meter(route) as meter:
        size, _ = exchange(wire, messages.query(sql))
    return _figures(meter, size)


def _upload(route):
    with connect(route) as wire, Meter(route) as meter:
        size = _send_rows(wire, 100 * MB)
        exchange(wire, messages.COPY_DONE)
    return _figures(meter, size)


def _send_rows(wire, size):
    """Begins a COPY whose rows the server reads and discards. Returns the exact size."""
    wire.send(messages.query("copy sink from stdin where false"))
    wire.read_until("G")
    pieces = math.ceil(size / len(COPY_PIECE))
    for _ in range(pieces):
        wire.socket.sendall(COPY_PIECE)
    return pieces * len(COPY_PIECE)


def _repeat(route, run, size):
    with connect(route) as wire:
        return median_figures([run(wire, size) for _ in range(TAIL_REPEATS)])


def _timed_ms(wire, request):
    started = time.perf_counter()
    exchange(wire, request)
    return (time.perf_counter() - started) * 1e3


def _result_tail(wire, size):
    rows = f"select filler from pgbench_accounts limit {size // ROW_SIZE}"
    clock = "select ('clock ' || extract(epoch from clock_timestamp()))::bpchar"
    wire.send(messages.query(f"({rows}) union all {clock}"))
    _, last_bytes = drain(wire)
    arrived = time.time()
    next_reply = _timed_ms(wire, messages.query("select 1"))
    sent = float(re.search(rb"clock ([\d.]+)", last_bytes)[1])
    return {LAST_ROW: (arrived - sent) * 1e3, NEXT_REPLY: next_reply}


def _copy_tail(wire, size):
    _send_rows(wire, size)
    return {COPY_END: _timed_ms(wire, messages.COPY_DONE)}
