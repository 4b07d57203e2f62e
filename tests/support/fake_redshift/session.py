"""One client's session, once it has logged in.

PostgreSQL gets one request at a time, and the next only when that is answered. So the
transaction status is always known, and the stand-in can answer in PostgreSQL's place.
"""

import asyncio
import time
from contextlib import suppress

from .. import messages
from ..endpoint import OWNER
from ..messages import Reader
from . import dialect
from .state import Received, Refusal

# The replies that end each request. An error also ends those that ReadyForQuery does not.
_LAST_REPLY = {"P": "1E", "B": "2E", "C": "3E", "D": "TnE", "E": "CIsE"} | dict.fromkeys("QFS", "Z")
_TRANSACTION_ENDS = ("COMMIT", "ROLLBACK", "VACUUM")

_POSTGRES_PARAMETERS = {
    "application_name",
    "client_encoding",
    "database",
    "datestyle",
    "extra_float_digits",
    "options",
    "timezone",
}
_BACKSLASH_ESCAPES = {"standard_conforming_strings": "off", "escape_string_warning": "off"}
_ANNOUNCED = {"server_version": "8.0.2", "padb_version": "1.0.100000"}
_HIDDEN = ("server_version", "standard_conforming_strings")

# Per column: no schema, table, column or catalog name, then the flags nullable and searchable.
_EXTRA_COLUMN_FIELDS = b"\0" * 4 + messages.int16(0x1001)


class Session:
    def __init__(self, state, client, server, parameters):
        self._state, self._client, self._server = state, client, server
        self._parameters = parameters
        self._wants_extra_fields = parameters.get("client_protocol_version", "0") != "0"
        self._statements, self._portals = {}, {}
        self._in_transaction = self._skipping_to_sync = False
        self.database = parameters.get("database")
        self.pid = self.cancel_key = None

    async def run(self):
        """Ends with EOFError when either side leaves."""
        try:
            await self._start()
            while True:
                await self._handle(await self._next_request())
        finally:
            self._state.end_vacuum(self, "57P01")

    async def _start(self):
        kept = {k: v for k, v in self._parameters.items() if k.lower() in _POSTGRES_PARAMETERS}
        user = {"user": self._parameters.get("user") or OWNER}
        self._server.send(messages.startup(user | kept | _BACKSLASH_ESCAPES))
        while (reply := await self._server.receive()).kind != "Z":
            if reply.kind == "K":
                self.pid, self.cancel_key = Reader(reply.body).int32(), reply.body
                self._announce()
            self._relay(reply)
        self._relay(reply)

    def _announce(self):
        # Version 2 would promise Redshift's own binary formats.
        version = {"server_protocol_version": "1"} if self._wants_extra_fields else {}
        for name, value in (_ANNOUNCED | version).items():
            self._client.send(messages.parameter_status(name, value))

    async def _next_request(self):
        if not await self._relay_until(self._client.arrival(), self._state.settings.idle_seconds):
            self._record_refusal("idle", None)
            self._client.send(messages.error("57P05", "session timed out while idle", "FATAL"))
            raise EOFError
        return await self._client.receive()

    async def _relay_until(self, future, seconds):
        """Relays what PostgreSQL says unasked. Returns whether `future` was done in time."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not future.done():
                    arrival = self._server.arrival()
                    await asyncio.wait([future, arrival], return_when=asyncio.FIRST_COMPLETED)
                    if arrival.done():
                        self._relay(await self._server.receive())
        return future.done()

    async def _handle(self, request):
        if request.kind == "X":
            raise EOFError
        if request.kind == "H" or (self._skipping_to_sync and request.kind != "S"):
            return
        self._skipping_to_sync = False
        handlers = {"Q": self._query, "P": self._parse, "B": self._bind, "E": self._execute}
        if handler := handlers.get(request.kind):
            await handler(Reader(request.body))
        else:
            await self._forward(bytes(request))

    async def _query(self, body):
        if translation := await self._translate(body.cstring(), messages.query):
            await self._run(messages.query(translation.sql), translation)

    async def _parse(self, body):
        name, text = body.cstring(), body.cstring()

        def parse(sql):
            return messages.message("P", messages.cstring(name) + messages.cstring(sql) + body.rest)

        translation = await self._translate(text, parse)
        if translation and await self._forward(parse(translation.sql)) == "ok":
            self._statements[name] = translation

    async def _bind(self, body):
        if await self._forward(messages.message("B", body.rest)) == "ok":
            portal, statement = body.cstring(), body.cstring()
            self._portals[portal] = self._statements.get(statement)

    async def _execute(self, body):
        request = messages.message("E", body.rest)
        await self._run(request, self._portals.pop(body.cstring(), None))

    async def _translate(self, text, build_request):
        """Returns None if the request has been refused."""
        self._state.record("statements", Received(self.pid, text))
        try:
            return dialect.translate(text)
        except dialect.UnsupportedError as refusal:
            self._record_refusal("unsupported", text)
            # PostgreSQL must fail too, so that an open transaction is aborted.
            await self._forward(build_request("unsupported"), messages.error(*refusal.args))
            return None

    async def _run(self, request, translation):
        if not (translation and translation.has_vacuum):
            await self._forward(request)
        elif self._in_transaction or translation.statement_count > 1:
            if await self._forward(request) == "25001":
                self._record_refusal("in_transaction", translation.original)
        else:
            await self._vacuum(request, translation)

    async def _vacuum(self, request, translation):
        settings = self._state.settings
        verdict = self._state.begin_vacuum(self, translation.table)
        if verdict is None:
            self._record_refusal("collision", translation.original)
            self._fail(request, "0A000", settings.collision_text)
            return
        if not await self._relay_until(verdict, settings.vacuum_seconds):
            verdict.set_result("released")
        if verdict.result() == "cancelled":
            self._state.end_vacuum(self, "57014")
            self._fail(request, "57014", "Query cancelled on user's request")
        else:
            await self._forward(request)

    def _fail(self, request, sqlstate, text):
        """Answers a Query or an Execute that is outside any transaction."""
        self._client.send(messages.error(sqlstate, text))
        if request.startswith(b"Q"):
            self._client.send(messages.ready())
        else:
            self._skipping_to_sync = True

    async def _forward(self, request, replacement_error=None):
        """Sends one request and relays its replies. Returns "ok" or the error's SQLSTATE."""
        outcome = "ok"
        last_reply = _LAST_REPLY.get(chr(request[0]))
        self._server.send(request, messages.FLUSH)
        while last_reply:
            reply = await self._server.receive()
            if reply.kind == "E":
                outcome = reply.fields["C"]
                self._skipping_to_sync = last_reply != "Z"
            if reply.kind in "CE":
                self._state.end_vacuum(self, outcome)
            if reply.kind == "E" and replacement_error:
                self._client.send(replacement_error)
            else:
                self._relay(reply)
            if reply.kind in last_reply:
                break
        return outcome

    def _relay(self, reply):
        match reply.kind:
            case "Z":
                self._in_transaction = reply.body != b"I"
            case "C":
                self._in_transaction = reply.tag not in _TRANSACTION_ENDS
            case "S" if reply.strings[0] in _HIDDEN:
                return
            case "T" if self._wants_extra_fields:
                reply = reply._replace(body=messages.counted(_redshift_column, reply.columns))
        self._client.send(bytes(reply))

    def _record_refusal(self, reason, text):
        self._state.record("refusals", Refusal(self.pid, reason, text, time.time()))


def _redshift_column(column):
    name, details = column
    return messages.cstring(name) + details + _EXTRA_COLUMN_FIELDS
