"""Elapsed time, and the CPU time of a proxy."""

import os
import time
from contextlib import suppress
from pathlib import Path

from support import procfs

_CPUCLOCK_SCHED = 2
_REAPED_TICKS = slice(13, 15)  # cutime and cstime, among the fields of stat that follow the name.


def cpu_seconds(pid):
    """Of a process and its descendants, with all their threads, from the scheduler's clock.

    Only a child that has ended is counted in clock ticks; the peers are set up to keep theirs.
    """
    with suppress(FileNotFoundError, ProcessLookupError):
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        reaped = sum(map(int, fields[_REAPED_TICKS])) / os.sysconf("SC_CLK_TCK")
        # The clock that clock_getcpuclockid(3) would name, which Python does not offer.
        own = time.clock_gettime(~pid << 3 | _CPUCLOCK_SCHED)
        return own + reaped + sum(map(cpu_seconds, _children(pid)))
    return 0


def _children(pid):
    lists = list(Path(f"/proc/{pid}/task").glob("*/children"))
    if not lists:  # The kernel was built without them.
        return procfs.children(pid)
    return [int(child) for path in lists for child in path.read_text().split()]


def resident_bytes(route):
    return procfs.memory(route.pid, "VmRSS")


class Meter:
    """Measures a `with` block. A route with no pid is a direct connection, which has no CPU."""

    def __init__(self, route):
        self._pid = getattr(route, "pid", None)

    def __enter__(self):
        self._cpu = self._pid and -cpu_seconds(self._pid)
        self.seconds = -time.perf_counter()
        return self

    def __exit__(self, *_):
        self.seconds += time.perf_counter()
        if self._pid:
            self._cpu += cpu_seconds(self._pid)

    def cpu(self, metric, factor):
        """The figure, if there is one: CPU seconds times `factor`."""
        return {metric: self._cpu * factor} if self._pid else {}
