"""Reads PostgreSQL's log, which is the server's own account of what it ran."""

import re
from typing import NamedTuple

from . import sql
from .vacuums import Vacuum, table_of

SETTINGS = {"log_line_prefix": "%n [%p] [%d] %e ", "log_statement": "all", "log_duration": "on"}

# The server begins each further line of an entry with a tab.
_ENTRY = re.compile(r"^([\d.]+) \[(\d+)\] \[(.*?)\] (\w{5}) (\w+):  (.*(?:\n\t.*)*)", re.M)
_STATEMENT = re.compile(r"(?:statement|execute [^:]*): (.*)", re.S)
_REFUSED_IN_TRANSACTION = ("25001", "25P02")


class Entry(NamedTuple):
    time: float
    pid: int
    database: str
    sqlstate: str
    level: str
    text: str

    @property
    def statement(self):
        """The SQL that this entry says is starting, if it says so."""
        match = self.level == "LOG" and _STATEMENT.match(self.text)
        return match[1] if match else None

    @property
    def outcome(self):
        """How a statement ended, if this entry says so: "ok" or a SQLSTATE."""
        if self.level in ("ERROR", "FATAL"):
            return self.sqlstate
        return "ok" if self.text.startswith("duration:") else None


def entries(log):
    return [
        Entry(float(time), int(pid), database, sqlstate, level, text.replace("\n\t", "\n"))
        for time, pid, database, sqlstate, level, text in _ENTRY.findall(log)
    ]


def vacuums(log_entries):
    """The VACUUMs that began, in order, to the millisecond.

    The server logs an end before it answers, so VACUUMs that took turns never seem to overlap.
    """
    found, running = [], {}
    for entry in log_entries:
        if statement := _vacuum_in(entry.statement or ""):
            running[entry.pid] = Vacuum(entry.pid, table_of(statement), entry.time)
            found.append(running[entry.pid])
        elif entry.outcome and (vacuum := running.pop(entry.pid, None)):
            vacuum.ended, vacuum.outcome = entry.time, entry.outcome
    return [vacuum for vacuum in found if vacuum.outcome not in _REFUSED_IN_TRANSACTION]


def _vacuum_in(text):
    statements = sql.split(text) if "vacuum" in text.lower() else []
    return next((each for each in statements if each.tokens[0] == "vacuum"), None)
