"""Throwaway PostgreSQL clusters.

The binaries are those in $DDLGATE_TEST_PG_BIN, or else the distribution's newest.
"""

import os
import pwd
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from . import procfs, server_log
from .database import SUPERUSER, Database
from .endpoint import LOOPBACK, OWNER, PASSWORD, Server
from .wait import TIMEOUT, wait_until

# Each has PASSWORD and is a member of OWNER. Every other role is trusted.
LOGIN_METHODS = {
    "trust_user": "trust",
    "password_user": "password",
    "md5_user": "md5",
    "scram_user": "scram-sha-256",
}

SETTINGS = server_log.SETTINGS | {
    "listen_addresses": LOOPBACK,
    "max_connections": 200,
    "fsync": "off",
    "full_page_writes": "off",
    "shared_buffers": "32MB",
    # So that every VACUUM and every lock is a test's own.
    "autovacuum": "off",
    # So that a VACUUM waits for a page that a cursor has pinned. See vacuum_setup.obstruct().
    "vacuum_freeze_min_age": 0,
    "vacuum_freeze_table_age": 0,
    # So that a killed cluster leaves nothing in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
}


def program(name):
    """The path of one of PostgreSQL's programs, such as psql or pg_dump."""
    if directory := os.environ.get("DDLGATE_TEST_PG_BIN"):
        return Path(directory) / name
    servers = list(Path("/usr/lib/postgresql").glob("*/bin/postgres"))
    if not servers:
        raise FileNotFoundError("install postgresql, or set DDLGATE_TEST_PG_BIN")
    return max(servers, key=lambda path: float(path.parts[-3])).with_name(name)


def major_version():
    """Of the server that the tests use."""
    output = subprocess.check_output([program("postgres"), "--version"], text=True)
    return int(re.search(r"\d+", output)[0])


def free_port():
    """An unused port below the ephemeral range, where no outgoing connection will take it."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind((LOOPBACK, random.SystemRandom().randrange(10000, 32000)))
            return probe.getsockname()[1]


class Cluster(Server):
    """A running server. As an endpoint, it is the superuser in the database `postgres`.

    `tls` is a KeyPair, `settings` go in postgresql.conf, and `hba` lines come before the defaults.
    """

    def __init__(self, tls=None, settings=None, hba=()):
        super().__init__(LOOPBACK, free_port(), user=SUPERUSER)
        self.directory = Path(tempfile.mkdtemp(prefix="ddlgate-pg-"))
        self.socket_path = self.directory / f".s.PGSQL.{self.port}"
        self.log_path = self.directory / "log"
        self._data = self.directory / "data"
        self._process = None
        self._serial = count(1)
        try:
            self._initialize()
            self._configure(tls, settings or {}, hba)
            self.start()
            self._create_roles()
        except BaseException:
            self.close()
            raise

    @property
    def version(self):
        """The major version."""
        return int((self._data / "PG_VERSION").read_text())

    def create_database(self, options=""):
        """A new database that OWNER owns. `options` are those of CREATE DATABASE."""
        name = f"db{next(self._serial)}"
        self.sql(f"create database {name} owner {OWNER} template template0 {options}")
        database = Database(self, name)
        if self.version < 15:  # Later versions start out like this.
            database.sql(
                f"alter schema public owner to {OWNER}; revoke create on schema public from public",
                user=SUPERUSER,
                client_encoding="SQL_ASCII",  # Python lacks some of the server's encodings.
            )
        return database

    def log(self, offset=0):
        with self.log_path.open("rb") as log:
            log.seek(offset)
            return log.read().decode(errors="replace")

    def start(self):
        with self.log_path.open("ab") as log:
            self._process = self._spawn("postgres", "-D", self._data, stdout=log)
        wait_until(self._is_ready, "PostgreSQL to start")

    def stop(self):
        """A fast shutdown, in which clients get 57P01."""
        self._end(signal.SIGINT)

    def kill(self):
        """Kills every process of the server, so that clients get no last word."""
        self._process.send_signal(signal.SIGSTOP)
        children = procfs.children(self._process.pid)
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: all(map(procfs.is_dead, children)), "the backends to die")
        self._end(signal.SIGKILL)

    @property
    def is_running(self):
        return self._process is not None and self._process.poll() is None

    def close(self):
        self.close_clients()
        if self.is_running:
            self._end(signal.SIGQUIT)
        shutil.rmtree(self.directory)

    def _end(self, signum):
        self._process.send_signal(signum)
        self._process.wait(TIMEOUT)

    def _spawn(self, name, *arguments, stdout):
        return subprocess.Popen(
            [program(name), *arguments],
            cwd=self.directory,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.STDOUT,
            **server_account(),
        )

    def _initialize(self):
        _give_to_server(self.directory)
        options = ["--no-sync", "--auth=trust", "--locale=C", "--encoding=UTF8", "-U", SUPERUSER]
        initdb = self._spawn("initdb", *options, self._data, stdout=subprocess.PIPE)
        output, _ = initdb.communicate()
        if initdb.returncode != 0:
            raise RuntimeError(f"initdb failed:\n{output.decode()}")

    def _configure(self, tls, settings, hba):
        place = {"port": self.port, "unix_socket_directories": self.directory}
        settings = SETTINGS | place | {"ssl": "on" if tls else "off"} | settings
        with (self._data / "postgresql.conf").open("a") as conf:
            conf.writelines(f"{name} = '{value}'\n" for name, value in settings.items())

        rules = [f"host all {user} all {method}" for user, method in LOGIN_METHODS.items()]
        rules = [*hba, *rules, "host all all all trust", "local all all trust", ""]
        (self._data / "pg_hba.conf").write_text("\n".join(rules))

        if tls:
            _give_to_server(shutil.copy(tls.cert, self._data / "server.crt"))
            _give_to_server(shutil.copy(tls.key, self._data / "server.key"))

    def _create_roles(self):
        commands = [f"create role {OWNER} login"]
        for user, method in LOGIN_METHODS.items():
            commands += [
                f"set password_encryption = '{'md5' if method == 'md5' else 'scram-sha-256'}'",
                f"create role {user} login password '{PASSWORD}' in role {OWNER}",
            ]
        self.sql(";".join(commands))

    def _is_ready(self):
        if not self.is_running:
            raise RuntimeError(f"PostgreSQL did not start:\n{self.log()}")
        with suppress(FileNotFoundError):
            lines = (self._data / "postmaster.pid").read_text().split()
            return lines[:1] == [str(self._process.pid)] and lines[-1] == "ready"
        return False


def server_account():
    """Popen's arguments for the server's user: PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _give_to_server(path):
    if account := server_account():
        os.chown(path, account["user"], account["group"])
