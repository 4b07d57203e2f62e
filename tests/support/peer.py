"""Another proxy, run on loopback in front of one database."""

import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from .endpoint import LOOPBACK, Server
from .postgres import free_port
from .wait import TIMEOUT, wait_until

MOST_CONNECTIONS = 1100


class Peer(Server):
    """A running proxy. A subclass has configure(), which writes files and returns the command."""

    STOP_SIGNAL = signal.SIGKILL

    def __init__(self, upstream, **settings):
        super().__init__(LOOPBACK, free_port(), upstream.dbname, upstream.user)
        self._directory = Path(tempfile.mkdtemp(prefix="ddlgate-peer-"))
        self._directory.chmod(0o755)
        with (self._directory / "log").open("wb") as log:
            self._process = subprocess.Popen(
                self.configure(upstream, **settings),
                cwd=self._directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self._process.pid
        try:
            wait_until(self._is_listening, f"{type(self).__name__} to listen")
        except BaseException:
            self.close()
            raise

    def close(self):
        self.close_clients()
        self._process.send_signal(self.STOP_SIGNAL)
        self._process.wait(TIMEOUT)
        shutil.rmtree(self._directory)

    def write(self, name, *lines):
        path = self._directory / name
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def _is_listening(self):
        if self._process.poll() is not None:
            log = (self._directory / "log").read_text()
            raise RuntimeError(f"{type(self).__name__} did not start:\n{log}")
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0
