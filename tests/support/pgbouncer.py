"""A real PgBouncer."""

import os
import shutil

from .endpoint import PASSWORD
from .peer import MOST_CONNECTIONS, Peer


class PgBouncer(Peer):
    """In session mode, on stock settings but for addresses, logins and connection limits."""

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
        program = shutil.which("pgbouncer") or "/usr/sbin/pgbouncer"
        return [program, self.write("ini", "[databases]", database, "[pgbouncer]", *lines)]


def transaction_pooler(db, size=4):
    return PgBouncer(db, pool_mode="transaction", default_pool_size=size, server_round_robin=1)
