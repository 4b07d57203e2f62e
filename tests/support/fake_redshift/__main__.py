"""The stand-in's process. Its argument is the descriptor on which FakeRedshift controls it."""

import asyncio
import sys
from contextlib import asynccontextmanager, closing, suppress
from functools import partial
from multiprocessing.connection import Connection

from .. import messages
from ..endpoint import LOOPBACK
from . import login
from .leg import Leg
from .session import Session
from .state import State


async def serve(state, postgres_socket, reader, writer):
    with closing(Leg(reader, writer)) as client, suppress(EOFError, OSError):
        code, packet = await login.negotiate(client, state.settings)
        if code == messages.CANCEL_CODE:
            await cancel(state, postgres_socket, packet.rest)
            return
        startup = login.read_startup(client, packet)
        state.record("startups", startup)
        try:
            await login.authenticate(client, code, startup, state.settings)
        except login.LoginRefusedError as refusal:
            client.send(messages.error(*refusal.args, severity="FATAL"))
            return
        async with connect(postgres_socket) as server:
            await Session(state, client, server, startup.parameters).run()


async def cancel(state, postgres_socket, cancel_key):
    if not state.cancel(cancel_key):
        async with connect(postgres_socket) as server:
            server.send(messages.packet(messages.int32(messages.CANCEL_CODE) + cancel_key))
            await server.wait_until_closed()


@asynccontextmanager
async def connect(postgres_socket):
    with closing(Leg(*await asyncio.open_unix_connection(postgres_socket))) as server:
        yield server


async def main(control):
    postgres_socket, settings = control.recv()
    state = State(settings)
    listener = await asyncio.start_server(partial(serve, state, postgres_socket), LOOPBACK, 0)
    control.send(listener.sockets[0].getsockname()[1])
    with suppress(EOFError):
        while True:
            method, argument = await asyncio.to_thread(control.recv)
            control.send(getattr(state, method)(argument))


with suppress(KeyboardInterrupt):
    asyncio.run(main(Connection(int(sys.argv[1]))))
