"""One of a session's two connections, as a stream of messages."""

import asyncio

from ..messages import Message, Reader


class Leg:
    def __init__(self, reader, writer):
        self._reader, self.writer = reader, writer
        self._arrival = None

    def send(self, *data):
        if not self.writer.is_closing():
            self.writer.write(b"".join(data))

    def arrival(self):
        """A future that is done once receive() need not wait. It consumes nothing."""
        self._arrival = self._arrival or asyncio.ensure_future(self._read())
        return self._arrival

    async def receive(self):
        """The next message, or EOFError."""
        arrival, self._arrival = self._arrival, None
        if (message := await (arrival or self._read())) is None:
            raise EOFError
        return message

    async def receive_packet(self):
        """The body of a start-up packet."""
        size = Reader(await self._reader.readexactly(4)).int32()
        return await self._reader.readexactly(size - 4)

    async def wait_until_closed(self):
        await self._reader.read()

    def close(self):
        if self._arrival:
            self._arrival.cancel()
        self.writer.close()

    async def _read(self):
        try:
            kind = await self._reader.readexactly(1)
            return Message(kind.decode("latin-1"), await self.receive_packet())
        except EOFError, OSError:
            return None
