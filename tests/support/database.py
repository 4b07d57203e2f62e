"""One database of a throwaway cluster, and what the server says has happened in it."""

from contextlib import contextmanager
from datetime import UTC, datetime

from . import server_log
from .endpoint import Endpoint
from .wait import wait_until

SUPERUSER = "postgres"


class Database(Endpoint):
    """As an endpoint, it is a direct connection as the owner, who is no superuser."""

    def __init__(self, cluster, name):
        super().__init__(cluster.host, cluster.port, name)
        self.cluster = cluster
        self._log_offset = cluster.log_path.stat().st_size

    def admin(self, sql, values=None):
        """Like sql(), as the superuser."""
        return self.sql(sql, values, user=SUPERUSER)

    def drop(self):
        self.close_clients()
        if self.cluster.is_running:
            self.cluster.sql(f"drop database {self.dbname} with (force)")

    def indexes(self, table=None):
        """The names of a table's indexes, or of all that users have made, sorted."""
        rows = self.admin(
            "select relname from pg_index join pg_class on oid = indexrelid"
            " where coalesce(indrelid = %s::regclass, true)"
            " and relnamespace not in ('pg_catalog'::regnamespace, 'pg_toast'::regnamespace)",
            [table],
        )
        return sorted(name for (name,) in rows)

    def log(self):
        entries = server_log.entries(self.cluster.log(self._log_offset))
        return [entry for entry in entries if entry.database == self.dbname]

    def statements(self, pid=None):
        """The text of each Query and Execute that reached the server, or one backend."""
        return [e.statement for e in self.log() if e.statement and pid in (None, e.pid)]

    def vacuums(self):
        """Every VACUUM that began, ended or not, except those refused inside a transaction."""
        return server_log.vacuums(self.log())

    def vacuum_count(self, table):
        """How many VACUUMs did their work on `table`; one skipped with a warning did not."""
        asked_at = datetime.now(UTC)
        # Before PostgreSQL 15, statistics come from a file that may be half a second old.
        fresh_count = (
            "select pg_stat_get_vacuum_count(%s::regclass)"
            " where coalesce(pg_stat_get_snapshot_timestamp() > %s, true)"
        )
        [(count,)] = wait_until(lambda: self.admin(fresh_count, [table, asked_at]), "statistics")
        return count

    def slow_vacuums(self):
        """Throttles later connections' VACUUMs, to 0.4 s or more for each page of the table."""
        self.admin(
            f"alter database {self.dbname} set vacuum_cost_delay = 100;"
            f"alter database {self.dbname} set vacuum_cost_limit = 1"
        )

    @contextmanager
    def locked(self, table, mode="share update exclusive"):
        """Holds a lock. The default one keeps a VACUUM waiting, and lets reads and writes by."""
        with self.connect(autocommit=False, user=SUPERUSER) as connection:
            connection.execute(f"lock table {table} in {mode} mode")
            yield connection

    def blocked(self):
        """The pids of the backends that are waiting for a lock, or for a pinned page."""
        rows = self.admin(
            "select pid from pg_stat_activity"
            " where datname = current_database() and wait_event_type in ('Lock', 'BufferPin')"
        )
        return [pid for (pid,) in rows]

    def wait_until_blocked(self, pid=None):
        """Waits until backend `pid`, or any, is waiting for a lock, and returns its pid."""
        return wait_until(
            lambda: next((each for each in self.blocked() if pid in (None, each)), None),
            "a backend to wait for a lock",
        )

    def wait_until_ended(self, pid):
        backends = "select pid from pg_stat_activity where pid = %s"
        wait_until(lambda: not self.admin(backends, [pid]), f"backend {pid} to end")
