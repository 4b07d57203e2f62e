"""The VACUUM mutex."""

import random
import re
import statistics
import time
from contextlib import ExitStack, closing, contextmanager

from support.wait import wait_until

from ..fake_server import VACUUM, VACUUM_DONE, FakeVacuumServer
from ..lab import start_ddlgate
from ..meter import Meter, resident_bytes
from ..table import percentile

GAP = "median hand-over, ms"
HANDOVERS = 20
# Long enough for the other VACUUM to be waiting, and varied so as not to keep step with any timer.
VACUUM_SECONDS = (0.02, 0.05)


def handover(lab, table):
    """From one VACUUM's end to the next one's start, as a server that does no work sees it.

    That includes the round trip in which ddlgate looks at the table's locks and sets a timeout.
    The replicas share one slot through a real PostgreSQL.
    """
    lock_url = f"postgresql://{lab.db.user}@{lab.db.address}/{lab.db.dbname}"
    cases = [("one process", 1, [], 1), ("two replicas", 2, ["--lock-url", lock_url], 20)]
    for case, replicas, options, limit in cases:
        table.measure(case, {"ddlgate": options}, _take_turns, replicas)
        table.target(case, table.medians(case, GAP)["ddlgate"], "under", limit, " ms")


def queue(_lab, table):
    """Many connections that each wait to VACUUM, on a server that does no work.

    The larger case is 10,000, or as many clients as ddlgate takes under the limit on open files.
    The slowest hand-overs include this server's time to answer the waiters' keepalives.
    """
    with _stage() as (_, [proxy]):
        most = int(re.search(r"client_limit=(\d+)", proxy.log())[1])
    for count in sorted({min(1000, most), min(10_000, most)}):
        table.measure(f"{count:,} VACUUMs", {"ddlgate": count}, _empty_queue)


@contextmanager
def _stage(replicas=1, options=()):
    fake_server = FakeVacuumServer()
    # The server hangs up first, or a proxy that is stopping would wait for its VACUUM.
    with ExitStack() as stack, closing(fake_server):
        proxies = [
            stack.enter_context(start_ddlgate(fake_server, *options)) for _ in range(replicas)
        ]
        yield fake_server, proxies


def _hand_over(fake_server, running):
    """Ends a VACUUM. Returns the next one's session, and the ms until it arrived."""
    started = time.perf_counter()
    running.server.sendall(VACUUM_DONE)
    return fake_server.next_vacuum(), (time.perf_counter() - started) * 1e3


def _gap_figures(gaps):
    return {GAP: statistics.median(gaps), "p99 hand-over, ms": percentile(gaps, 0.99)}


def _take_turns(options, replicas):
    with _stage(replicas, options) as (fake_server, proxies):
        for proxy in (proxies[0], proxies[-1]):
            fake_server.log_in_through(proxy).client.send(VACUUM)
        running, gaps = fake_server.next_vacuum(), []
        for _ in range(HANDOVERS):
            time.sleep(random.uniform(*VACUUM_SECONDS))
            finished = running
            running, gap = _hand_over(fake_server, finished)
            gaps.append(gap)
            fake_server.finish(finished)
            finished.client.send(VACUUM)
    return _gap_figures(gaps)


def _empty_queue(count):
    with _stage() as (fake_server, [proxy]):
        idle = resident_bytes(proxy)
        sessions = [fake_server.log_in_through(proxy) for _ in range(count)]
        with Meter(proxy) as joining:
            for session in sessions:
                session.client.send(VACUUM)
            running = fake_server.next_vacuum()
            wait_until(lambda: proxy.log().count("vacuum_queued") == count - 1, "a full queue")
        growth = resident_bytes(proxy) - idle
        gaps = []
        with Meter(proxy) as leaving:
            for _ in range(count - 1):
                running, gap = _hand_over(fake_server, running)
                gaps.append(gap)
        running.server.sendall(VACUUM_DONE)
        fake_server.finish(running)
    return (
        _gap_figures(gaps)
        | joining.cpu("CPU to join the queue, µs", 1e6 / count)
        | leaving.cpu("CPU to take the mutex, µs", 1e6 / count)
        | {"memory for each, KB": growth / count / 1000}
    )
