"""Starts the stand-in, steers it, and asks what it saw."""

import subprocess
import sys
import tempfile
import threading
from multiprocessing import Pipe
from pathlib import Path

from .. import ROOT
from ..endpoint import LOOPBACK, Server
from ..wait import TIMEOUT, wait_until
from .state import Settings

CATALOG = Path(__file__).with_name("catalog.sql")


class FakeRedshift(Server):
    """A running stand-in, in front of a Database. Keywords are those of Settings."""

    def __init__(self, database, **settings):
        settings = Settings(**settings)
        database.admin(CATALOG.read_text())
        self._lock = threading.Lock()
        self._control, far_end = Pipe()
        self._stderr = tempfile.TemporaryFile("w+")  # noqa: SIM115 (close() closes it)
        with far_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __package__, str(far_end.fileno())],
                cwd=ROOT / "tests",
                pass_fds=[far_end.fileno()],
                stderr=self._stderr,
            )
        port = self._call(str(database.cluster.socket_path), settings)
        super().__init__(LOOPBACK, port, database.dbname, password=settings.password)

    def configure(self, **changes):
        """Changes Settings, for logins, VACUUMs and idle spells that begin from now on."""
        self._call("configure", changes)

    def release(self, table=None):
        """Lets the running VACUUMs, or the one on `table`, finish now."""
        self._call("release", table)

    def startups(self):
        return self._call("recorded", "startups")

    def statements(self, pid=None):
        """The text of each Query and Parse, as it arrived, from every session or from one."""
        return [s.sql for s in self._call("recorded", "statements") if pid in (None, s.pid)]

    def refusals(self, reason=None):
        return [r for r in self._call("recorded", "refusals") if reason in (None, r.reason)]

    def vacuums(self):
        """Every VACUUM that was admitted, ended or not, in order."""
        return self._call("recorded", "vacuums")

    def wait_for_vacuum(self, count=1):
        """Waits until `count` VACUUMs have been admitted, and returns the count-th."""
        return wait_until(lambda: self.vacuums()[count - 1 :], f"VACUUM {count} to begin")[0]

    def kill(self):
        """Ends the process, so that clients get no last word."""
        self._process.kill()
        self._process.wait(TIMEOUT)

    def close(self):
        """Fails if the stand-in met an error of its own."""
        self.close_clients()
        self.kill()
        self._control.close()
        with self._stderr:
            self._stderr.seek(0)
            complaints = self._stderr.read()
        assert not complaints, f"the stand-in failed:\n{complaints}"

    def _call(self, *request):
        with self._lock:
            self._control.send(request)
            return self._control.recv()
