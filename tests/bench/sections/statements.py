"""Large statements, and large numbers of prepared ones."""

from support import messages, procfs

from ..lab import MAIN_ROUTES
from ..load import MB, connect, exchange, seed_insert, size_name
from ..meter import Meter, resident_bytes

SIZES = (100, 1000, 10_000, 60_000, 100_000, MB, 16 * MB, 160 * MB)
# Small enough that a batch's replies fit in the socket buffers while it is being sent.
BATCH = 500


def sizes(lab, table):
    """One INSERT, from 100 bytes to 160 MB. Each row has the words vacuum and rename.

    ddlgate parses up to 64 KiB in full, searches up to 16 MiB, and streams anything larger unread.
    """
    routes = {name: name for name in MAIN_ROUTES}
    for size in SIZES:
        table.measure(size_name(size), routes, _send, lab, size, "vacuum and rename")
    table.measure("16 MB, without the words", routes, _send, lab, 16 * MB, "nothing special")


def prepared(lab, table):
    """One connection prepares many statements, and then executes each, in batches of 500."""
    routes = {name: name for name in MAIN_ROUTES}
    for count in (10_000, 100_000):
        table.measure(f"{count:,} statements", routes, _prepare, lab, count)


def _send(name, lab, size, words):
    request = messages.query(seed_insert(size, words))
    repeats = min(max(4 * MB // size, 1), 1000)
    # A new process each time, so that its peak is this case's.
    with lab.route(name) as route, connect(route) as wire:
        with Meter(route) as meter:
            for _ in range(repeats):
                exchange(wire, request)
        figures = {"time, ms": meter.seconds * 1e3 / repeats} | meter.cpu("CPU, ms", 1e3 / repeats)
        if name != "direct" and size >= MB:
            figures["peak memory, MB"] = procfs.memory(route.pid, "VmHWM") / MB
    return figures


def _prepare(name, lab, count):
    steps = {
        "prepare": [messages.parse(f"select {n}", f"s{n}") for n in range(count)],
        "execute": [messages.bind(f"s{n}") + messages.execute() for n in range(count)],
    }
    figures = {}
    with lab.route(name) as route, connect(route) as wire:
        for step, requests in steps.items():
            batches = [b"".join(requests[n : n + BATCH]) for n in range(0, count, BATCH)]
            with Meter(route) as meter:
                for batch in batches:
                    exchange(wire, batch + messages.SYNC)
            figures[f"time to {step} one, µs"] = meter.seconds * 1e6 / count
            figures |= meter.cpu(f"CPU to {step} one, µs", 1e6 / count)
        if name != "direct":
            figures["memory, MB"] = resident_bytes(route) / MB
    return figures
