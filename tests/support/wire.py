"""A raw protocol client, for the sequences and timings that no driver would produce."""

import os
import select
import socket
import ssl
import struct

from . import messages
from .messages import Message, Reader
from .wait import TIMEOUT


class Replies(list):
    """Messages from the server, in order."""

    def of(self, kind):
        return [reply for reply in self if reply.kind == kind]

    @property
    def kinds(self):
        """The type bytes as one string, such as "TDCZ"."""
        return "".join(reply.kind for reply in self)

    @property
    def tags(self):
        return [reply.tag for reply in self.of("C")]

    @property
    def rows(self):
        return [reply.values for reply in self.of("D")]

    @property
    def errors(self):
        return [reply.fields for reply in self.of("E")]

    @property
    def sqlstates(self):
        return [fields["C"] for fields in self.errors]

    @property
    def notices(self):
        return [reply.fields for reply in self.of("N")]

    @property
    def status(self):
        """The last transaction status: I, T or E."""
        return self.of("Z")[-1].body.decode()

    def comparable(self):
        return [reply.comparable() for reply in self]


class LoginError(Exception):
    def __init__(self, fields):
        super().__init__(fields)
        self.fields = fields


def tls_context(ca=None, alpn=()):
    """A client's context, which verifies the server's chain and name only if given a CA."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca:
        context.load_verify_locations(ca)
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    if alpn:
        context.set_alpn_protocols(alpn)
    return context


class Wire:
    """A connection on which nothing has been sent yet."""

    def __init__(self, host, port, timeout=TIMEOUT):
        self.host, self.port = host, port
        self.socket = socket.create_connection((host, port), timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.greeting = Replies()
        self.parameters = {}
        self.pid = self.secret = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Hangs up with no Terminate."""
        self.socket.close()

    def reset(self):
        """Hangs up with a TCP reset."""
        linger_for_no_time = struct.pack("ii", 1, 0)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger_for_no_time)
        self.close()

    def start_tls(self, context=None, direct=False, server_name=None):
        """Upgrades by SSLRequest or, if `direct`, by starting the handshake at once."""
        if not direct:
            self.send(messages.SSL_REQUEST)
            if (answer := self.read_bytes(1)) != b"S":
                raise ConnectionError(f"the server answered SSLRequest with {answer}")
        context = context or tls_context(alpn=["postgresql"])
        self.socket = context.wrap_socket(self.socket, server_hostname=server_name or self.host)

    def login(self, parameters, password="", version=messages.PROTOCOL_3_0):
        """Logs in by any method but SCRAM, or raises LoginError. `greeting` keeps the replies."""
        self.send(messages.startup(parameters, version))
        while not self.greeting.of("Z"):
            reply = self.read()
            self.greeting.append(reply)
            reader = Reader(reply.body)
            match reply.kind:
                case "R":
                    self.send(_answer_login(reader, parameters.get("user"), password))
                case "S":
                    self.parameters.update([reply.strings])
                case "K":
                    self.pid, self.secret = reader.int32(), reader.rest
                case "E":
                    raise LoginError(reply.fields)

    def send(self, *data):
        """Sends all of the messages in one write."""
        self.socket.sendall(b"".join(data))

    def read_bytes(self, size):
        data = bytearray()
        while len(data) < size:
            if not (chunk := self.socket.recv(size - len(data))):
                raise EOFError("the server closed the connection")
            data += chunk
        return bytes(data)

    def read(self):
        header = Reader(self.read_bytes(5))
        kind = header.take(1).decode("latin-1")
        return Message(kind, self.read_bytes(header.int32() - 4))

    def read_until(self, kinds="Z", count=1):
        """Reads up to and including the count-th message that is one of `kinds`."""
        replies = Replies()
        while count > 0:
            replies.append(self.read())
            count -= replies[-1].kind in kinds
        return replies

    def read_until_closed(self):
        replies = Replies()
        try:
            while True:
                replies.append(self.read())
        except EOFError, ConnectionResetError:
            return replies

    def has_input(self, timeout=0):
        """Whether bytes, or the end of the stream, arrive within `timeout` seconds."""
        if isinstance(self.socket, ssl.SSLSocket) and self.socket.pending():
            return True
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return bool(poller.poll(timeout * 1000))

    def exchange(self, *data):
        """Sends messages, and reads up to the first ReadyForQuery."""
        self.send(*data)
        return self.read_until()

    def query(self, sql):
        return self.exchange(messages.query(sql))

    def extended(self, sql):
        return self.exchange(messages.extended(sql), messages.SYNC)

    def cancel(self, tls=False):
        """Sends this connection's key on a new one, and waits for the server to close that."""
        with Wire(self.host, self.port) as other:
            if tls:
                other.start_tls()
            other.send(messages.cancel_request(self.pid, self.secret))
            other.read_until_closed()


def _answer_login(request, user, password):
    match request.int32():
        case messages.AUTH_OK:
            return b""
        case messages.AUTH_PASSWORD:
            return messages.password(password)
        case messages.AUTH_MD5:
            return messages.md5_password(user, password, request.rest)
        case messages.AUTH_REDSHIFT_DIGEST:
            request.int32()  # The algorithm; SHA-256 is the only one.
            salt, server_nonce = request.sized(), request.sized()
            return messages.redshift_digest(password, salt, server_nonce, os.urandom(8))
        case messages.AUTH_REDSHIFT_TOKEN:
            return messages.redshift_token(password)
        case other:
            raise ValueError(f"login request {other} needs a real driver: use connect()")
