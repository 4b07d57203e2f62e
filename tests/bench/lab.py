"""The servers that the sections share, and the routes that lead to them."""

import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from support.certs import Authority
from support.endpoint import OWNER, Endpoint
from support.peer import MOST_CONNECTIONS
from support.pgbouncer import PgBouncer
from support.postgres import Cluster, program
from support.proxy import Proxy

from .peers import HAProxy, Pgpool

EVERY_ROUTE = ("direct", "ddlgate", "PgBouncer", "PgBouncer 256K", "HAProxy", "Pgpool-II")
MAIN_ROUTES = ("direct", "ddlgate", "PgBouncer")

LARGE_PACKET_BUFFER = 256 * 1024  # As much as ddlgate reads at once.

SERVER_SETTINGS = {
    "log_statement": "none",
    "log_duration": "off",
    "max_connections": MOST_CONNECTIONS,
    "shared_buffers": "256MB",
    "max_parallel_workers_per_gather": 0,
    "jit": "off",
}

# PostgreSQL's defaults, where the tests' servers depart from them. fsync stays off.
WAREHOUSE_SETTINGS = {
    "log_statement": "none",
    "log_duration": "off",
    "shared_buffers": "128MB",
    "autovacuum": "on",
    "vacuum_freeze_min_age": 50_000_000,
    "vacuum_freeze_table_age": 150_000_000,
}

CROWD = 50_000
# Each of the 12 tables brings a key's index, a TOAST table and its index: 50 relations in all.
_FIFTY_RELATIONS = ";".join(
    [f"create table crowd.t{{0}}_{n} (id int primary key, note text)" for n in range(12)]
    + [f"create view crowd.v{{0}}_{n} as table crowd.t{{0}}_{n}" for n in range(2)]
)


def start_ddlgate(upstream, *options):
    """On default settings: Proxy would otherwise choose a JSON log."""
    return Proxy(upstream, "--log-format", "text", *options)


class Lab(ExitStack):
    """Starts each thing when it is first used, so that one section alone starts quickly."""

    def __init__(self, scale):
        super().__init__()
        self._scale = scale

    def scaled(self, count):
        return max(round(count * self._scale), 1)

    @cached_property
    def scratch(self):
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="ddlgate-bench-")))

    @cached_property
    def key_pair(self):
        return Authority(self.scratch).issue()

    @cached_property
    def db(self):
        return self._start_database(tls=None)

    @cached_property
    def tls_db(self):
        """A server of its own, because ddlgate uses TLS wherever it is offered."""
        return self._start_database(tls=self.key_pair)

    @cached_property
    def crowded_db(self):
        """A database with a large catalog, on the server of `db`."""
        db = self.db.cluster.create_database()
        db.tls = False
        with db.connect() as connection:
            connection.execute("create schema crowd")
            for number in range(self.scaled(CROWD // 50)):
                connection.execute(_FIFTY_RELATIONS.format(number))
        db.admin("analyze pg_class, pg_attribute, pg_depend, pg_index, pg_rewrite, pg_constraint")
        return db

    @contextmanager
    def warehouse(self, tls=False, **settings):
        """A new server on default settings, so that autovacuum has no earlier section's work."""
        with Cluster(self.key_pair if tls else None, WAREHOUSE_SETTINGS | settings) as cluster:
            db = cluster.create_database()
            db.tls = tls
            yield db

    @contextmanager
    def gate(self, upstream):
        """ddlgate with a JSON log, and with TLS on both legs if the upstream has it."""
        with Proxy(upstream, *self._certificate(upstream.tls)) as proxy:
            proxy.tls = upstream.tls
            yield proxy

    @contextmanager
    def routes(self, names, tls=False, user=OWNER):
        """Endpoints by name. With `tls`, ddlgate and PgBouncer use it on both legs."""
        with ExitStack() as stack:
            yield {name: stack.enter_context(self.route(name, tls, user)) for name in names}

    @contextmanager
    def route(self, name, tls=False, user=OWNER):
        db = self.tls_db if tls else self.db
        direct = Endpoint(db.host, db.port, db.dbname, user)
        pair = self.key_pair if tls else None
        start = {
            "direct": lambda: nullcontext(direct),
            "ddlgate": lambda: start_ddlgate(direct, *self._certificate(tls)),
            "ddlgate --log-sql all": lambda: start_ddlgate(direct, "--log-sql", "all"),
            "PgBouncer": lambda: PgBouncer(direct, tls=pair),
            "PgBouncer 256K": lambda: PgBouncer(direct, tls=pair, pkt_buf=LARGE_PACKET_BUFFER),
            "HAProxy": lambda: HAProxy(direct),
            "Pgpool-II": lambda: Pgpool(direct),
        }
        with start[name]() as route:
            route.tls = tls
            try:
                yield route
            finally:
                route.close_clients()

    def _certificate(self, tls):
        return ["--tls-cert", self.key_pair.cert, "--tls-key", self.key_pair.key] if tls else []

    def _start_database(self, tls):
        db = self.enter_context(Cluster(tls, SERVER_SETTINGS)).create_database()
        db.tls = bool(tls)
        initialize = [program("pgbench"), "--initialize", db.conninfo()]
        subprocess.run(initialize, check=True, capture_output=True)
        # The server analyses a statement for this table, and then spends no time storing it.
        db.sql(
            "create table sink (id int, note text);"
            "create rule discard as on insert to sink do instead nothing"
        )
        return db
