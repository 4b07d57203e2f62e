"""A warehouse whose every byte the test supplies, for answers that no real one gives."""

import socket
import ssl

from . import messages
from .endpoint import LOOPBACK, Server
from .messages import Reader
from .wait import TIMEOUT
from .wire import Wire


def server_context(pair):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.cert, pair.key)
    return context


class ServerSide(Wire):
    def __init__(self, accepted):
        self.socket = accepted
        self.socket.settimeout(TIMEOUT)

    def read_packet(self):
        """A start-up packet, whole."""
        return messages.packet(self.read_bytes(Reader(self.read_bytes(4)).int32() - 4))

    def accept_tls(self, context):
        assert self.read_packet() == messages.SSL_REQUEST
        self.send(b"S")
        self.socket = context.wrap_socket(self.socket, server_side=True)


class FakeServer(Server):
    def __init__(self, host=LOOPBACK, port=0):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family)
        self._listener.settimeout(TIMEOUT)
        super().__init__(*self._listener.getsockname()[:2])

    def close(self):
        self.close_clients()
        self._listener.close()

    def accept(self):
        return self._keep(ServerSide(self._listener.accept()[0]))

    def take_login(self, proxy, tls=False):
        """Starts a login through the proxy. Returns the client's side and the server's."""
        client = proxy.open_wire()
        if tls:
            client.start_tls()
        client.send(messages.startup({"user": self.user}))
        return client, self.accept()
