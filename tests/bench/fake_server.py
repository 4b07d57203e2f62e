"""A server that does no work, in the same thread as its clients.

One clock then times both ends to the microsecond, and 10,000 sessions need no 10,000 backends.
"""

import select
import socket
from functools import lru_cache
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

# To Parse, Bind, Execute, Close, Flush and Sync.
REPLIES = {
    b"P": messages.message("1", b""),
    b"B": messages.message("2", b""),
    b"E": messages.message("C", messages.cstring("DO")),
    b"C": messages.message("3", b""),
    b"H": b"",
    b"S": READY,
}


@lru_cache
def _replies_to(requests):
    reader, replies = messages.Reader(requests), b""
    while reader.rest:
        replies += REPLIES[reader.take(1)]
        reader.take(reader.int32() - 4)
    return replies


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
        """Returns the session on which a VACUUM next arrives, answering all else meanwhile.

        That is keepalives, and the SQL that ddlgate sends before and after a VACUUM.
        """
        while arrivals := self._poller.poll(TIMEOUT, 1):
            session = self._sessions[arrivals[0][0]]
            if self._serve(session):
                return session
        raise TimeoutError("no VACUUM arrived")

    def finish(self, session):
        """Answers what ddlgate sends after a VACUUM, and reads the client's reply.

        A client that has waited long has notices ahead of that reply.
        """
        replies = b""
        while not replies.endswith(READY):
            while not session.client.has_input():
                for descriptor, _ in self._poller.poll(0.001):
                    assert not self._serve(self._sessions[descriptor]), "two VACUUMs ran at once"
            replies += session.client.socket.recv(1 << 16)

    def _serve(self, session):
        """Returns True if the request is a VACUUM, and otherwise answers it."""
        requests = session.server.recv(1 << 16)
        if requests != VACUUM:
            session.server.sendall(_replies_to(requests))
        return requests == VACUUM

    def close(self):
        super().close()
        self._poller.close()
