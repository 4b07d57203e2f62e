"""A server that does no work, in the same thread as its clients.

One clock then times both ends to the microsecond, and 10,000 sessions need no 10,000 backends.
"""

import select
import socket
from typing import NamedTuple

from support import messages
from support.fake_server import FakeServer
from support.wait import TIMEOUT

from .load import READY, drain

GREETING = b"".join(
    [
        messages.authentication(messages.AUTH_OK),
        messages.parameter_status("server_version", "15.0"),
        messages.parameter_status("client_encoding", "UTF8"),
        messages.parameter_status("standard_conforming_strings", "on"),
        messages.message("K", messages.int32(1) + messages.int32(1)),
        READY,
    ]
)
VACUUM = messages.query("vacuum public.orders")
VACUUM_DONE = messages.message("C", messages.cstring("VACUUM")) + READY


class Session(NamedTuple):
    client: object
    server: socket.socket


class FakeVacuumServer(FakeServer):
    def __init__(self):
        super().__init__()
        self._poller = select.epoll()
        self._sessions = {}

    def log_in_through(self, proxy):
        client = proxy.open_wire()
        client.send(messages.startup({"user": self.user, "database": self.dbname}))
        server = self.accept().socket
        if server.recv(1024) == messages.SSL_REQUEST:
            server.sendall(b"N")
            server.recv(1024)
        server.sendall(GREETING)
        drain(client)
        self._poller.register(server, select.EPOLLIN)
        self._sessions[server.fileno()] = session = Session(client, server)
        return session

    def next_vacuum(self):
        """Returns the session on which a VACUUM next arrives, answering keepalives meanwhile."""
        while arrivals := self._poller.poll(TIMEOUT, 1):
            session = self._sessions[arrivals[0][0]]
            request = session.server.recv(1024)
            if request == VACUUM:
                return session
            assert request == messages.SYNC, f"expected a VACUUM or a keepalive, and got {request}"
            session.server.sendall(READY)
        raise TimeoutError("no VACUUM arrived")

    def close(self):
        super().close()
        self._poller.close()
