"""What the stand-in's sessions share: its settings, its running VACUUMs and its records."""

import asyncio
import time
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..certs import KeyPair
from ..endpoint import PASSWORD
from ..vacuums import Vacuum

VACUUM_IS_RUNNING = "VACUUM is running"
CANNOT_RUN_CONCURRENTLY = "VACUUM cannot be run concurrently with another VACUUM or COPY"


@dataclass(frozen=True)
class Settings:
    login: str = "trust"  # Or password, md5, digest (request 13) or token (request 14).
    password: str = PASSWORD  # Also the token.
    tls: KeyPair | None = None
    require_tls: bool = False
    vacuum_seconds: float | None = 0  # None: until released.
    vacuum_slots: int = 1
    collision_text: str = VACUUM_IS_RUNNING
    idle_seconds: float | None = None


class Startup(NamedTuple):
    parameters: dict[str, str]
    tls: bool
    server_name: str | None


class Received(NamedTuple):
    """The text of a Query or a Parse."""

    pid: int
    sql: str


class Refusal(NamedTuple):
    pid: int
    reason: str  # unsupported, in_transaction, collision or idle.
    sql: str | None
    time: float


class Running(NamedTuple):
    vacuum: Vacuum
    key: tuple | None  # The table's identity; None for the whole database.
    verdict: asyncio.Future  # "released" or "cancelled".


class State:
    def __init__(self, settings):
        self.settings = settings
        self.records = {"startups": [], "statements": [], "refusals": [], "vacuums": []}
        self.running = {}  # By the session's cancel key.

    def configure(self, changes):
        self.settings = replace(self.settings, **changes)

    def recorded(self, name):
        return self.records[name]

    def record(self, name, value):
        self.records[name].append(value)

    def begin_vacuum(self, session, table):
        """Returns the VACUUM's verdict, or None if another VACUUM is in its way."""
        key = table and (session.database, *["public", *table.split(".")][-2:])
        keys = [running.key for running in self.running.values()]
        if len(keys) >= self.settings.vacuum_slots or key in keys:
            return None
        if keys and None in (key, *keys):
            return None
        running = Running(Vacuum(session.pid, table, time.time()), key, asyncio.Future())
        self.running[session.cancel_key] = running
        self.record("vacuums", running.vacuum)
        return running.verdict

    def end_vacuum(self, session, outcome):
        if running := self.running.pop(session.cancel_key, None):
            running.vacuum.ended, running.vacuum.outcome = time.time(), outcome

    def release(self, table):
        for running in self.running.values():
            if table in (None, running.vacuum.table) and not running.verdict.done():
                running.verdict.set_result("released")

    def cancel(self, cancel_key):
        """Returns whether the key was that of a VACUUM that is being made to last."""
        running = self.running.get(cancel_key)
        if not running or running.verdict.done():
            return False
        running.verdict.set_result("cancelled")
        return True
