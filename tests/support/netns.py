"""A network of a test's own, with addresses that are not loopback and no way out.

It has its own hosts file too, so that looking up a name asks nobody. Unlike in a sandbox, the test
and its shared servers stay outside, and are bridged to it.
"""

import select
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

from .endpoint import LOOPBACK, Endpoint
from .sandbox import USE_PRIVATE_HOSTS
from .wait import TIMEOUT

# From the ranges that are reserved for documentation.
REMOTE = "192.0.2.1"
REMOTE_V6 = "2001:db8::1"
NAME = "warehouse.test"

_HOSTS = f"127.0.0.1 localhost\n{REMOTE} {NAME}\n{REMOTE_V6} {NAME}\n"
_SET_UP = f"""
    PATH=$PATH:/usr/sbin:/sbin
    ip link set lo up
    ip address add {REMOTE} dev lo
    ip address add {REMOTE_V6} dev lo nodad
    {USE_PRIVATE_HOSTS}
    exec "$@"
"""
# A socket stays in the namespace where it was made, whoever holds it.
_MAKE_SOCKETS = """
import socket
control = socket.socket(fileno=0)
while family := control.recv(1):
    with socket.socket(family[0]) as made:
        socket.send_fds(control, [family], [made.fileno()])
"""


class NetworkNamespace:
    """`wrapper` is the command that runs another in the namespace."""

    def __enter__(self):
        with ExitStack() as self._stack:
            directory = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
            (directory / "hosts").write_text(_HOSTS)
            self._lock = threading.Lock()
            self._control, far_end = socket.socketpair()
            unshare = ["unshare", "--user", "--map-root-user", "--net", "--mount"]
            command = [*unshare, "sh", "-ec", _SET_UP, "-", sys.executable, "-Sc", _MAKE_SOCKETS]
            with far_end:
                keeper = subprocess.Popen(command, cwd=directory, stdin=far_end)
            self._stack.enter_context(keeper)
            self._stack.enter_context(self._control)
            self._socket_for(LOOPBACK).close()
            self._stack = self._stack.pop_all()
        self.wrapper = ["nsenter", f"--target={keeper.pid}", "--user", "--net", "--mount"]
        self.wrapper.append("--preserve-credentials")
        return self

    def __exit__(self, *_):
        self._stack.close()

    def bring(self, endpoint, host=LOOPBACK):
        """Makes an endpoint answer at `host` in the namespace too, and returns it as seen there."""
        port = self._bridge(self._socket_for(host), host, socket.socket, endpoint)
        return Endpoint(host, port, endpoint.dbname, endpoint.user, endpoint.password)

    def reach(self, endpoint, host):
        """An endpoint whose clients arrive at one in the namespace from the address `host`."""
        target = Endpoint(host, endpoint.port)
        port = self._bridge(socket.socket(), LOOPBACK, lambda: self._socket_for(host), target)
        near = Endpoint(LOOPBACK, port, endpoint.dbname, endpoint.user, endpoint.password)
        self._stack.callback(near.close_clients)
        return near

    def _socket_for(self, host):
        with self._lock:
            self._control.send(bytes([socket.AF_INET6 if ":" in host else socket.AF_INET]))
            _, [descriptor], _, _ = socket.recv_fds(self._control, 1, 1)
        return socket.socket(fileno=descriptor)

    def _bridge(self, listener, host, new_socket, target):
        def accept_all():
            with suppress(OSError):
                while True:
                    _in_thread(_copy, listener.accept()[0], new_socket(), target)

        self._stack.enter_context(listener)
        listener.bind((host, 0))
        listener.listen()
        self._stack.callback(listener.shutdown, socket.SHUT_RDWR)
        _in_thread(accept_all)
        return listener.getsockname()[1]


def _in_thread(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def _copy(near, far, target):
    with near, far, suppress(OSError):
        far.connect((target.host, target.port))
        while ready := select.select([near, far], [], [], TIMEOUT)[0]:
            if not (data := ready[0].recv(65536)):
                return
            (far if ready[0] is near else near).sendall(data)
