"""A real PgBouncer in transaction mode, in front of one database."""

import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from .endpoint import LOOPBACK, Endpoint
from .postgres import free_port, server_account
from .wait import TIMEOUT, wait_until


class PgBouncer(Endpoint):
    def __init__(self, db, pool_size=4):
        super().__init__(LOOPBACK, free_port(), db.dbname)
        self._directory = Path(tempfile.mkdtemp(prefix="ddlgate-pgbouncer-"))
        self._directory.chmod(0o755)
        config = self._directory / "pgbouncer.ini"
        config.write_text(
            f"[databases]\n{db.dbname} = host={db.host} port={db.port} user={db.user}\n"
            f"[pgbouncer]\nlisten_addr = {self.host}\nlisten_port = {self.port}\n"
            "unix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            f"default_pool_size = {pool_size}\nserver_round_robin = 1\n"
        )
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        self._process = subprocess.Popen([program, "--quiet", config], **server_account())
        try:
            wait_until(self._is_listening, "PgBouncer to listen")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.close_clients()
        self._process.kill()
        self._process.wait(TIMEOUT)
        shutil.rmtree(self._directory)

    def _is_listening(self):
        with suppress(ConnectionError), socket.create_connection((self.host, self.port)):
            return True
        return False
