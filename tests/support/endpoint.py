"""Something to connect to. A database, a proxy and the Redshift stand-in are each one."""

import os

import psycopg
import redshift_connector

from .messages import PROTOCOL_3_0
from .wait import TIMEOUT
from .wire import Wire

LOOPBACK = "127.0.0.1"
OWNER = "dbt"
PASSWORD = "correct-horse-battery"


def forget_client_settings():
    """Call this first, so that a developer's own variables cannot steer a client elsewhere."""
    for name in [name for name in os.environ if name.startswith(("PG", "DBT_"))]:
        del os.environ[name]


class Endpoint:
    def __init__(self, host, port, dbname="postgres", user=OWNER, password=PASSWORD):
        self.host, self.port, self.dbname = host, port, dbname
        self.user, self.password = user, password
        self._clients = []

    @property
    def address(self):
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}"

    def conninfo(self, **overrides):
        """A libpq connection string."""
        settings = {name: getattr(self, name) for name in ("host", "port", "dbname", "user")}
        settings |= {"password": self.password, "gssencmode": "disable"}
        return psycopg.conninfo.make_conninfo(**settings | overrides)

    def connect(self, autocommit=True, **overrides):
        """A psycopg connection. Keywords are libpq's."""
        conninfo = self.conninfo(**{"connect_timeout": int(TIMEOUT)} | overrides)
        return self._keep(psycopg.connect(conninfo, autocommit=autocommit))

    def connect_redshift(self, autocommit=True, **overrides):
        """A connection by Amazon's driver, in plaintext unless ssl=True. Keywords are its own."""
        settings = {name: getattr(self, name) for name in ("host", "port", "user", "password")}
        settings |= {"database": self.dbname, "ssl": False, "timeout": int(TIMEOUT)}
        connection = redshift_connector.connect(**settings | overrides)
        connection.autocommit = autocommit
        return connection

    def open_wire(self):
        """A raw connection on which nothing has been sent."""
        return self._keep(Wire(self.host, self.port))

    def wire(self, tls=False, version=PROTOCOL_3_0, password=None, **parameters):
        """A raw connection, logged in. Other keywords are start-up parameters."""
        wire = self.open_wire()
        if tls:
            wire.start_tls()
        parameters = {"user": self.user, "database": self.dbname} | parameters
        wire.login(parameters, self.password if password is None else password, version)
        return wire

    def sql(self, sql, values=None, **overrides):
        """Runs SQL on a connection of its own, and returns the rows, if it gives any."""
        with self.connect(**overrides) as connection:
            cursor = connection.execute(sql, values)
            return cursor.fetchall() if cursor.description else None

    def value(self, sql, values=None, **overrides):
        """The only value of the only row."""
        [(value,)] = self.sql(sql, values, **overrides)
        return value

    def close_clients(self):
        """Closes whatever connect(), wire() and open_wire() have returned."""
        while self._clients:
            self._clients.pop().close()

    def _keep(self, client):
        self._clients.append(client)
        return client


class Server(Endpoint):
    """An endpoint that a test has started. A subclass has close(), which `with` calls."""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
