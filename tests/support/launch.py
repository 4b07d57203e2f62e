"""ddlgate in a session of its own, for tests about its terminal, its pipes and its signals."""

import os
import pty
import select
import signal
import subprocess
import tempfile
from contextlib import suppress

from . import procfs
from .postgres import program
from .proxy import BINARY, assert_no_sanitizer_report, environment
from .wait import TIMEOUT, wait_until

CTRL_C = b"\x03"
_PSQL = 'exec "$0" -X -h "$DDLGATE_HOST" -p "$DDLGATE_PORT" -v ON_ERROR_STOP=1 "$@"'


def as_dbt(*statements):
    """The end of exec's arguments: a command that sends statements for the model `m`."""
    comment = '/* {"app": "dbt", "node_id": "model.shop.m"} */'
    commands = [f"--command={comment} {sql}" for sql in statements]
    return ["--", "sh", "-c", _PSQL, program("psql"), *commands]


class Launch:
    """stdout and stderr go to one pipe or, with `terminal`, to a controlling terminal.

    Nothing reads them except the methods that wait.
    """

    def __init__(self, *arguments, env=None, terminal=False, wrapper=()):
        self._state_home = tempfile.TemporaryDirectory(prefix="ddlgate-")
        self._near, far = pty.openpty() if terminal else os.pipe()
        self._output = bytearray()
        # A caller that runs in the background would pass on an ignored SIGINT.
        session = ["env", "--default-signal", "setsid", *(["--ctty"] if terminal else [])]
        self.process = subprocess.Popen(
            [*session, *wrapper, BINARY, *map(str, arguments)],
            env=environment(self._state_home.name, env),
            stdin=far if terminal else subprocess.DEVNULL,
            stdout=far,
            stderr=far,
        )
        self.pid = self.process.pid
        os.close(far)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for pid in [*procfs.children(self.pid), self.pid]:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        self.process.wait(TIMEOUT)
        output = self.output()
        self.stop_reading()
        self._state_home.cleanup()
        print(output[-10000:])  # pytest shows this only if the test fails.
        assert_no_sanitizer_report(output)

    def type(self, keys):
        os.write(self._near, keys)

    def stop_reading(self):
        """Closes the pipe, or hangs up the terminal."""
        if self._near is not None:
            os.close(self._near)
        self._near = None

    def output(self):
        # A terminal that nobody has open answers EIO.
        with suppress(OSError):
            while self._near is not None and select.select([self._near], [], [], 0)[0]:
                if not (data := os.read(self._near, 65536)):
                    break
                self._output += data
        return self._output.decode(errors="replace")

    def wait_for(self, text, count=1):
        wait_until(lambda: self.output().count(text) >= count, repr(text))

    def wait(self, timeout=TIMEOUT):
        """Returns the exit status."""
        wait_until(lambda: (self.output(), self.process.poll())[1] is not None, "the end", timeout)
        return self.process.returncode
