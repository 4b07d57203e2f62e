"""What Linux tells about a process."""

import os
from contextlib import suppress
from pathlib import Path


def status(pid):
    """The fields of /proc/PID/status; none if the process is gone."""
    with suppress(FileNotFoundError, ProcessLookupError):
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
        return {name: value.strip() for name, value in (line.split(":", 1) for line in lines)}
    return {}


def is_dead(pid):
    return status(pid).get("State", "Z").startswith("Z")


def children(parent):
    pids = (int(path.name) for path in Path("/proc").glob("[0-9]*"))
    return [pid for pid in pids if status(pid).get("PPid") == str(parent)]


def in_signal_set(pid, name, signum):
    """`name` is a field of status(), such as SigCgt (caught) or ShdPnd (pending)."""
    return bool(int(status(pid).get(name, "0"), 16) >> (signum - 1) & 1)


def cpu_seconds(pid):
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def descriptor_count(pid):
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))


def memory(pid, name):
    """In bytes. `name` is a field of status(), such as VmRSS."""
    return int(status(pid)[name].removesuffix(" kB")) * 1024
