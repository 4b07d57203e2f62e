"""A TCP load balancer, as would stand before replicas. With one target, it is a link to break."""

import socket
import threading
from contextlib import suppress
from itertools import cycle, islice

from .endpoint import LOOPBACK, Endpoint


class Balancer(Endpoint):
    """Deals connections to the targets in turn, and passes over one that refuses."""

    def __init__(self, *targets):
        self._listener = socket.create_server((LOOPBACK, 0))
        first = targets[0]
        super().__init__(*self._listener.getsockname(), first.dbname, first.user, first.password)
        self._targets = targets
        self._rota = cycle(targets)
        self.accepted = []  # The clients' sockets, in order.
        threading.Thread(target=self._serve, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close_clients()
        _shut(self._listener, *self.accepted)
        self._listener.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                self.accepted.append(client)
                if server := self._dial():
                    threading.Thread(target=_join, args=(client, server), daemon=True).start()
                else:
                    client.close()

    def _dial(self):
        for target in islice(self._rota, len(self._targets)):
            with suppress(OSError):
                return socket.create_connection((target.host, target.port))
        return None


def _join(client, server):
    with client, server:
        replies = threading.Thread(target=_copy, args=(server, client), daemon=True)
        replies.start()
        _copy(client, server)
        replies.join()


def _copy(source, sink):
    try:
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)
    except OSError:
        _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
