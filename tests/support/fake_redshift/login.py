"""The stand-in's side of a connection, up to the point where the client has proved itself."""

import os
import ssl

from .. import messages
from ..messages import Reader
from .state import Startup

_SHA256 = 0


class LoginRefusedError(Exception):
    """Its arguments are a SQLSTATE and a text."""


async def negotiate(client, settings):
    """Settles encryption. Returns the next packet's code, and the rest of it."""
    while True:
        packet = Reader(await client.receive_packet())
        code = packet.int32()
        if code == messages.SSL_CODE and settings.tls:
            client.send(b"S")
            await client.writer.start_tls(_tls_context(settings.tls))
        elif code in (messages.SSL_CODE, messages.GSSENC_CODE):
            client.send(b"N")
        else:
            return code, packet


def read_startup(client, packet):
    parameters = {}
    while name := packet.cstring():
        parameters[name] = packet.cstring()
    tls = client.writer.get_extra_info("ssl_object")
    return Startup(parameters, tls is not None, getattr(tls, "requested_name", None))


async def authenticate(client, version, startup, settings):
    """Returns if the client may come in, or raises LoginRefusedError."""
    user = startup.parameters.get("user", "")
    if version != messages.PROTOCOL_3_0:
        raise LoginRefusedError("0A000", "unsupported frontend protocol")
    if settings.require_tls and not startup.tls:
        raise LoginRefusedError("28000", f'no pg_hba.conf entry for user "{user}", SSL off')
    if not await _METHODS[settings.login](client, user, settings.password):
        raise LoginRefusedError("28000", f'password authentication failed for user "{user}"')


def _tls_context(pair):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pair.cert, pair.key)
    context.sni_callback = lambda tls, name, _: setattr(tls, "requested_name", name)
    return context


async def _ask(client, request, data=b""):
    client.send(messages.authentication(request, data))
    return await client.receive()


async def _trust(client, user, password):
    return True


async def _password(client, user, password):
    return bytes(await _ask(client, messages.AUTH_PASSWORD)) == messages.password(password)


async def _md5(client, user, password):
    salt = os.urandom(4)
    answer = await _ask(client, messages.AUTH_MD5, salt)
    return bytes(answer) == messages.md5_password(user, password, salt)


async def _digest(client, user, password):
    salt, nonce = os.urandom(16), os.urandom(16)
    challenge = messages.int32(_SHA256) + messages.sized(salt) + messages.sized(nonce)
    answer = await _ask(client, messages.AUTH_REDSHIFT_DIGEST, challenge)
    if answer.kind != "d":
        return False
    reader = Reader(answer.body)
    _, client_nonce = reader.sized(), reader.sized()
    return bytes(answer) == messages.redshift_digest(password, salt, nonce, client_nonce)


async def _token(client, user, token):
    return bytes(await _ask(client, messages.AUTH_REDSHIFT_TOKEN)) == messages.redshift_token(token)


_METHODS = {"trust": _trust, "password": _password, "md5": _md5, "digest": _digest, "token": _token}
