"""The other proxies, on stock settings but for addresses, logins and connection limits."""

import signal

from support.peer import MOST_CONNECTIONS, Peer
from support.postgres import free_port


class HAProxy(Peer):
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
    STOP_SIGNAL = signal.SIGINT  # So that it ends its children.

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
