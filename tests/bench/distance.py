"""A relay on loopback that makes a server seem far away, and counts the round trips to it."""

import asyncio
import threading
from contextlib import closing, suppress

from support.endpoint import LOOPBACK, Endpoint

_READ_SIZE = 1 << 16


class Distance(Endpoint):
    """Holds each request for `seconds`, and passes replies on at once.

    Requests that are sent without waiting for a reply overlap, as they do on a long wire.
    """

    def __init__(self, upstream, seconds):
        self.round_trips = 0
        self._upstream, self._seconds = upstream, seconds
        self.tls = upstream.tls
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, LOOPBACK, 0))
        self._thread = threading.Thread(target=self._loop.run_forever)
        self._thread.start()
        super().__init__(*self._server.sockets[0].getsockname(), upstream.dbname, upstream.user)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close_clients()
        asyncio.run_coroutine_threadsafe(self._finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _finish(self):
        self._server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    async def _serve(self, from_client, to_client):
        upstream = self._upstream
        from_server, to_server = await asyncio.open_connection(upstream.host, upstream.port)
        asked = False

        def deliver(data):
            nonlocal asked
            asked = True
            to_server.write(data)

        async def requests():
            with suppress(ConnectionError):
                while data := await from_client.read(_READ_SIZE):
                    self._loop.call_later(self._seconds, deliver, data)
            await asyncio.sleep(self._seconds)
            to_server.close()

        async def replies():
            nonlocal asked
            with closing(to_client), suppress(ConnectionError):
                while data := await from_server.read(_READ_SIZE):
                    self.round_trips += asked
                    asked = False
                    to_client.write(data)

        await asyncio.gather(requests(), replies())
