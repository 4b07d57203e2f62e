"""VACUUMs as a server saw them, be it PostgreSQL or the Redshift stand-in."""

import math
import re
from dataclasses import dataclass

from .sql import unquote

NAME = r'(?:\w[\w$]*|"(?:[^"]|"")+")'
QUALIFIED_NAME = rf"{NAME}(?: \. {NAME}){{0,2}}"
_OPTION = r"\([^)]*\)|(?:full|freeze|verbose|analy[sz]e|(?:sort |delete )?only|reindex|recluster)"
_TABLE = re.compile(rf"vacuum(?: (?:{_OPTION})(?!\S))*(?: (?!to |boost$)({QUALIFIED_NAME}))?")


@dataclass
class Vacuum:
    pid: int
    table: str | None  # As table_of() gives it.
    started: float  # Seconds, on the clock of time.time().
    ended: float = math.inf
    outcome: str | None = None  # "ok" or a SQLSTATE, once it has ended.


def table_of(statement):
    """A VACUUM's first table, unquoted, as "schema.table" or "table"; None if it names none."""
    name = _TABLE.match(str(statement))[1]
    return name and ".".join(map(unquote, re.findall(NAME, name)[-2:]))


def most_at_once(vacuums):
    """The greatest number that ran together: 1 if they took turns."""

    def was_running(other, vacuum):
        return other.started <= vacuum.started < other.ended and other.started < vacuum.ended

    counts = (sum(o is v or was_running(o, v) for o in vacuums) for v in vacuums)
    return max(counts, default=0)
