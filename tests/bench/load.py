"""Clients that cost little themselves, and the SQL that they send."""

import re
import subprocess

from support import messages
from support.postgres import program

MB = 1_000_000
READY = messages.ready()

_TAIL_SIZE = 1024
_received = memoryview(bytearray(1 << 20))

_ROW_SIZE = 100
# Beyond this many, rows grow wider: the server needs about a KB of memory for each.
_MOST_ROWS = 160_000


def connect(route):
    return route.wire(tls=route.tls)


def drain(wire):
    """Reads up to an idle ReadyForQuery without decoding. Returns the size and the last bytes."""
    size, tail = 0, b""
    while not tail.endswith(READY):
        count = wire.socket.recv_into(_received)
        size += count
        tail = tail[-_TAIL_SIZE:] + _received[max(count - _TAIL_SIZE, 0) : count]
        if not count:
            raise EOFError(f"the connection was closed after {tail}")
    if b"SERROR\0" in tail:
        raise RuntimeError(f"the statement failed: {tail}")
    return size, tail


def exchange(wire, request):
    wire.socket.sendall(request)
    return drain(wire)


def pgbench(route, *options, script=None):
    """Runs `script`, or else the built-in SELECT, and returns transactions per second."""
    work = ["--file=-"] if script else ["--select-only"]
    conninfo = route.conninfo(sslmode="require" if route.tls else "disable")
    command = [program("pgbench"), "--no-vacuum", *work, *options, conninfo]
    result = subprocess.run(command, input=script, capture_output=True, text=True)
    if result.returncode != 0:
        raise RuntimeError(f"pgbench failed:\n{result.stderr}")
    return float(re.search(r"tps = ([\d.]+)", result.stdout)[1])


def seed_insert(size, words="vacuum and rename"):
    """An INSERT of about `size` bytes, with `words` in each row."""
    start = "insert into sink values "
    rows = min(max(size // _ROW_SIZE, 1), _MOST_ROWS)
    row = f"(1234, '{words} ".ljust((size - len(start)) // rows - len("'),"), "x") + "')"
    return start + ",".join([row] * rows)


def size_name(size):
    unit, name = (MB, "MB") if size >= MB else (1000, "KB") if size >= 1000 else (1, "B")
    return f"{size / unit:g} {name}"
