"""Messages of the PostgreSQL protocol: builders return bytes, and Message reads them.

Wherever a builder takes text it also takes bytes, for other encodings than UTF-8.
"""

import hashlib
import struct
from typing import NamedTuple

PROTOCOL_3_0 = 3 << 16
PROTOCOL_3_2 = 3 << 16 | 2
CANCEL_CODE = 80877102
SSL_CODE = 80877103
GSSENC_CODE = 80877104

AUTH_OK = 0
AUTH_PASSWORD = 3
AUTH_MD5 = 5
AUTH_SASL = 10
AUTH_REDSHIFT_DIGEST = 13
AUTH_REDSHIFT_TOKEN = 14

# What follows a column's name in a RowDescription.
COLUMN_DETAILS_SIZE = 18
TABLE_OID_SIZE = 4


def int16(number):
    return struct.pack("!H", number & 0xFFFF)


def int32(number):
    return struct.pack("!I", number & 0xFFFFFFFF)


def raw(text):
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text


def cstring(text):
    return raw(text) + b"\0"


def sized(value):
    """A value behind its length; None is NULL."""
    return int32(-1) if value is None else int32(len(raw(value))) + raw(value)


def counted(encode, items):
    return int16(len(items)) + b"".join(map(encode, items))


def packet(body):
    """A start-up packet, which has no type byte."""
    return int32(len(body) + 4) + body


def message(kind, body=b""):
    return raw(kind) + packet(body)


class Reader:
    """A cursor over a message's body."""

    def __init__(self, body):
        self.rest = body

    def take(self, size):
        taken, self.rest = self.rest[:size], self.rest[size:]
        return taken

    def int16(self):
        return struct.unpack("!H", self.take(2))[0]

    def int32(self):
        return struct.unpack("!i", self.take(4))[0]

    def cstring(self):
        text, self.rest = self.rest.split(b"\0", 1)
        return text.decode(errors="surrogateescape")

    def sized(self):
        size = self.int32()
        return None if size < 0 else self.take(size)


class Message(NamedTuple):
    kind: str
    body: bytes = b""

    def __bytes__(self):
        return message(self.kind, self.body)

    @property
    def strings(self):
        """Of a message that is only strings, such as ParameterStatus."""
        return self.body.decode(errors="surrogateescape").split("\0")[:-1]

    @property
    def tag(self):
        """Of CommandComplete."""
        return self.strings[0]

    @property
    def fields(self):
        """Of an error or a notice, by code: C is the SQLSTATE, M the text, P the position."""
        return {field[0]: field[1:] for field in self.strings if field}

    @property
    def values(self):
        """Of DataRow, as bytes or None."""
        reader = Reader(self.body)
        return tuple(reader.sized() for _ in range(reader.int16()))

    @property
    def columns(self):
        """Of PostgreSQL's RowDescription: each column's name, and its details undecoded."""
        reader = Reader(self.body)
        return [(reader.cstring(), reader.take(COLUMN_DETAILS_SIZE)) for _ in range(reader.int16())]

    def comparable(self):
        """The content, readable, less what differs between two databases that are alike."""
        match self.kind:
            case "E" | "N":
                return self.kind, self.fields
            case "T":
                return self.kind, [(name, rest[TABLE_OID_SIZE:]) for name, rest in self.columns]
            case "A":
                return self.kind, Message(self.kind, self.body[4:]).strings
            case "K":
                return self.kind, len(self.body)
        return self.kind, self.body


def startup(parameters, version=PROTOCOL_3_0):
    pairs = b"".join(cstring(name) + cstring(value) for name, value in parameters.items())
    return packet(int32(version) + pairs + b"\0")


def cancel_request(pid, secret):
    return packet(int32(CANCEL_CODE) + int32(pid) + secret)


def password(text):
    return message("p", cstring(text))


def md5_password(user, text, salt):
    stored = hashlib.md5(raw(text) + raw(user)).hexdigest()
    return password("md5" + hashlib.md5(raw(stored) + salt).hexdigest())


def sasl_initial_response(mechanism, data):
    return message("p", cstring(mechanism) + sized(data))


def sasl_response(data):
    return message("p", raw(data))


def redshift_digest(text, salt, server_nonce, client_nonce):
    """The answer to Redshift's login request 13."""
    stored = hashlib.sha256(raw(text) + salt).digest()
    digest = hashlib.sha256(stored + server_nonce + client_nonce).digest()
    return message("d", sized(digest) + sized(client_nonce))


def redshift_token(token):
    """The answer to Redshift's login request 14."""
    return message("i", raw(token))


def query(sql):
    return message("Q", cstring(sql))


def parse(sql, name="", types=()):
    return message("P", cstring(name) + cstring(sql) + counted(int32, types))


def bind(statement="", portal="", values=(), formats=(), result_formats=()):
    arguments = counted(int16, formats) + counted(sized, values)
    names = cstring(portal) + cstring(statement)
    return message("B", names + arguments + counted(int16, result_formats))


def describe_statement(name=""):
    return message("D", b"S" + cstring(name))


def describe_portal(name=""):
    return message("D", b"P" + cstring(name))


def execute(portal="", max_rows=0):
    return message("E", cstring(portal) + int32(max_rows))


def close_statement(name=""):
    return message("C", b"S" + cstring(name))


def close_portal(name=""):
    return message("C", b"P" + cstring(name))


def extended(sql, name=""):
    """Parse, Bind and Execute, with no Sync."""
    return parse(sql, name) + bind(name) + execute()


def function_call(oid, values=(), formats=(), result_format=0):
    arguments = counted(int16, formats) + counted(sized, values)
    return message("F", int32(oid) + arguments + int16(result_format))


def copy_data(data):
    return message("d", raw(data))


def copy_fail(reason):
    return message("f", cstring(reason))


SSL_REQUEST = packet(int32(SSL_CODE))
GSSENC_REQUEST = packet(int32(GSSENC_CODE))
COPY_DONE = message("c")
FLUSH = message("H")
SYNC = message("S")
TERMINATE = message("X")


# What a server sends.


def authentication(request, data=b""):
    return message("R", int32(request) + data)


def parameter_status(name, value):
    return message("S", cstring(name) + cstring(value))


def error(sqlstate, text, severity="ERROR"):
    fields = ["S" + severity, "C" + sqlstate, "M" + text, ""]
    return message("E", b"".join(map(cstring, fields)))


def ready(status="I"):
    return message("Z", raw(status))
