"""The servers that the sections share, and the routes that lead to them."""

import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from support.certs import Authority
from support.endpoint import OWNER, Endpoint
from support.postgres import Cluster, program
from support.proxy import Proxy

from .peers import LARGE_PACKET_BUFFER, MOST_CONNECTIONS, HAProxy, PgBouncer, Pgpool

EVERY_ROUTE = ("direct", "ddlgate", "PgBouncer", "PgBouncer 256K", "HAProxy", "Pgpool-II")
MAIN_ROUTES = ("direct", "ddlgate", "PgBouncer")

SERVER_SETTINGS = {
    "log_statement": "none",
    "log_duration": "off",
    "max_connections": MOST_CONNECTIONS,
    "shared_buffers": "256MB",
    "max_parallel_workers_per_gather": 0,
    "jit": "off",
}


def start_ddlgate(upstream, *options):
    """On default settings: Proxy would otherwise choose a JSON log."""
    return Proxy(upstream, "--log-format", "text", *options)


class Lab(ExitStack):
    """Starts each thing when it is first used, so that one section alone starts quickly."""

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
        certificate = ["--tls-cert", pair.cert, "--tls-key", pair.key] if tls else []
        start = {
            "direct": lambda: nullcontext(direct),
            "ddlgate": lambda: start_ddlgate(direct, *certificate),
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

    def _start_database(self, tls):
        db = self.enter_context(Cluster(tls, SERVER_SETTINGS)).create_database()
        initialize = [program("pgbench"), "--initialize", db.conninfo()]
        subprocess.run(initialize, check=True, capture_output=True)
        # The server analyses a statement for this table, and then spends no time storing it.
        db.sql(
            "create table sink (id int, note text);"
            "create rule discard as on insert to sink do instead nothing"
        )
        return db
