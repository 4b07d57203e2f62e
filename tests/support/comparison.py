"""Runs one scenario directly and then through the proxy, and holds the two to the same replies."""

from . import messages
from .wire import Replies, Wire

PROTOCOLS = {"simple": Wire.query, "extended": Wire.extended}

EMPTY_DATABASE = """
    do $$ declare home regnamespace; begin
        for home in select oid from pg_namespace where nspname !~ '^(pg_|information_schema)' loop
            execute format('drop schema %s cascade', home);
        end loop;
    end $$;
    create schema public;
    grant all on schema public to public
"""


class Comparison:
    """Afterwards, `db` is as the run through `proxy` left it."""

    def __init__(self, db, proxy):
        self.db, self.proxy = db, proxy

    def run(self, setup, scenario, **parameters):
        """Calls scenario(wire) each way, in a database that holds only what the SQL `setup` made.

        Returns the Replies that it returns. Keywords are start-up parameters.
        """
        direct = self._run_at(self.db, setup, scenario, parameters)
        proxied = self._run_at(self.proxy, setup, scenario, parameters)
        assert proxied.comparable() == direct.comparable()
        return proxied

    def statements(self, setup, *texts, send=Wire.query, **parameters):
        """The scenario is to send each text and wait for its replies."""
        return self.run(setup, lambda wire: send_each(wire, texts, send), **parameters)

    def pipeline(self, setup, *requests, **parameters):
        """The scenario is to send the messages in one write, and read until the server closes."""

        def scenario(wire):
            wire.send(*requests, messages.TERMINATE)
            return wire.read_until_closed()

        return self.run(setup, scenario, **parameters)

    def _run_at(self, endpoint, setup, scenario, parameters):
        with self.db.wire(client_encoding="UTF8") as owner:
            succeed(owner, EMPTY_DATABASE, setup)
        with endpoint.wire(**parameters) as wire:
            return scenario(wire)


def send_each(wire, texts, send=Wire.query):
    return Replies(reply for text in texts for reply in send(wire, text))


def succeed(wire, *texts, send=Wire.query):
    """Sends each text, none of which may fail, and returns all of the replies."""
    replies = send_each(wire, texts, send)
    assert replies.errors == []
    return replies
