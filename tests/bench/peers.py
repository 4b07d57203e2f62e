"""The other proxies, on stock settings but for addresses, logins and connection limits."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from support.endpoint import LOOPBACK, PASSWORD, Endpoint
from support.postgres import free_port
from support.wait import TIMEOUT, wait_until

MOST_CONNECTIONS = 1100
LARGE_PACKET_BUFFER = 256 * 1024  # As much as ddlgate reads at once.


class Peer(Endpoint):
    """A running proxy. A subclass has configure(), which writes files and returns the command."""

    def __init__(self, upstream, **settings):
        super().__init__(LOOPBACK, free_port(), upstream.dbname, upstream.user)
        self._directory = Path(tempfile.mkdtemp(prefix="ddlgate-peer-"))
        self._directory.chmod(0o755)
        with (self._directory / "log").open("wb") as log:
            self._process = subprocess.Popen(
                self.configure(upstream, **settings),
                cwd=self._directory,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self._process.pid
        try:
            wait_until(self._is_listening, f"{type(self).__name__} to listen")
        except BaseException:
            self.close()
            raise

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.close_clients()
        self._process.send_signal(self.STOP_SIGNAL)
        self._process.wait(TIMEOUT)
        shutil.rmtree(self._directory)

    def write(self, name, *lines):
        path = self._directory / name
        path.write_text("".join(f"{line}\n" for line in lines))
        return path

    def _is_listening(self):
        if self._process.poll() is not None:
            log = (self._directory / "log").read_text()
            raise RuntimeError(f"{type(self).__name__} did not start:\n{log}")
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.port)) == 0


class PgBouncer(Peer):
    # Since 1.23, SIGTERM waits for the clients.
    STOP_SIGNAL = signal.SIGQUIT

    def configure(self, upstream, tls=None, **overrides):
        settings = {
            "listen_addr": self.host,
            "listen_port": self.port,
            "unix_socket_dir": "",
            "pool_mode": "session",
            "max_client_conn": MOST_CONNECTIONS,
            "default_pool_size": MOST_CONNECTIONS,
            "auth_type": "scram-sha-256" if self.user == "scram_user" else "trust",
            "auth_file": self.write("users", f'"{self.user}" "{PASSWORD}"'),
        }
        if tls:
            settings |= {
                "client_tls_sslmode": "require",
                "client_tls_cert_file": self.write("cert", tls.cert.read_text()),
                "client_tls_key_file": self.write("key", tls.key.read_text()),
                "server_tls_sslmode": "require",
            }
        if os.geteuid() == 0:  # It refuses to run as root.
            settings["user"] = "nobody"
        lines = [f"{name} = {value}" for name, value in (settings | overrides).items()]
        database = f"{self.dbname} = host={upstream.host} port={upstream.port}"
        return ["pgbouncer", self.write("ini", "[databases]", database, "[pgbouncer]", *lines)]


class HAProxy(Peer):
    STOP_SIGNAL = signal.SIGTERM

    def configure(self, upstream):
        config = self.write(
            "config",
            "global",
            f"  maxconn {MOST_CONNECTIONS}",
            "listen postgres",
            "  mode tcp",
            f"  bind {self.address}",
            *(f"  timeout {what} 10m" for what in ("connect", "client", "server")),
            f"  server only {upstream.address}",
        )
        return ["haproxy", "-db", "-f", config]


class Pgpool(Peer):
    STOP_SIGNAL = signal.SIGINT

    def configure(self, upstream):
        places = ("socket_dir", "pcp_socket_dir", "wd_ipc_socket_dir", "logdir")
        settings = dict.fromkeys(places, self._directory) | {
            "listen_addresses": self.host,
            "port": self.port,
            "pcp_listen_addresses": self.host,
            "pcp_port": free_port(),
            "pid_file_name": self._directory / "pid",
            "pool_passwd": "",
            "backend_clustering_mode": "streaming_replication",
            "backend_hostname0": upstream.host,
            "backend_port0": upstream.port,
            "backend_weight0": 1,
            "sr_check_user": self.user,
            "sr_check_period": 0,
            "child_life_time": 0,
        }
        config = self.write("config", *(f"{name} = '{value}'" for name, value in settings.items()))
        return ["pgpool", "--dont-detach", "-f", config, "-F", self.write("pcp")]
