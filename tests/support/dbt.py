"""Runs real dbt.

Importing dbt costs more than most runs do, so each run is forked from a server that has done that.
"""

import atexit
import gc
import json
import multiprocessing
import os
import shutil
import sys
import tempfile
from dataclasses import dataclass
from multiprocessing import forkserver
from pathlib import Path

import yaml

from . import ROOT

EXAMPLE = ROOT / "examples/shop"
SCHEMA = "shop"
TIMEOUT = 150

# dbt must not call out. `dbt --version` and `dbt debug` do so regardless, and are never run.
OFFLINE = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
}

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["dbt.cli.main", "dbt.adapters.postgres", "dbt.adapters.redshift"])
# The fork server would outlive us by the time that it takes to unload dbt. No public call waits.
atexit.register(forkserver._forkserver._stop)


@dataclass(frozen=True)
class Node:
    status: str
    message: str | None
    seconds: float


@dataclass(frozen=True)
class Result:
    returncode: int
    output: str
    nodes: dict[str, Node]  # By name, such as "orders".
    seconds: float | None  # dbt's own figure, which leaves out starting and parsing.

    @property
    def errors(self):
        """The message of each node that failed, by name."""
        return {name: n.message for name, n in self.nodes.items() if n.status in ("error", "fail")}


class Run:
    """dbt, running in a process of its own."""

    def __init__(self, directory, arguments, env):
        self._directory = directory
        self._process = _forks.Process(target=_main, args=(directory, arguments, env))
        self._process.start()
        self.pid = self._process.pid

    def wait(self, check=True, timeout=TIMEOUT):
        """Returns the Result. With `check`, dbt must have succeeded."""
        self._process.join(timeout)
        timed_out = self._process.is_alive()
        self.kill()
        output = (self._directory / "output").read_text()
        assert not timed_out, f"dbt did not finish:\n{output}"
        assert self._process.exitcode == 0 or not check, f"dbt failed:\n{output}"
        return Result(self._process.exitcode, output, *self._read_results())

    def signal(self, signum):
        os.kill(self.pid, signum)

    def kill(self):
        self._process.kill()
        self._process.join()

    def _read_results(self):
        path = self._directory / "target/run_results.json"
        if not path.exists():
            return {}, None
        report = json.loads(path.read_text())
        nodes = {
            node["unique_id"].split(".")[2]: Node(
                node["status"], node["message"], node["execution_time"]
            )
            for node in report["results"]
        }
        return nodes, report["elapsed_time"]


class Project:
    """A dbt project named shop, in a new folder under `parent`. It does one run at a time.

    `files` maps paths to text, or to a dict for YAML. Without them it is a copy of the example.
    """

    def __init__(self, parent, files=None):
        self.directory = Path(tempfile.mkdtemp(prefix="dbt-", dir=parent))
        self._run = None
        if files is None:
            leftovers = shutil.ignore_patterns("target", "logs")
            shutil.copytree(EXAMPLE, self.directory, ignore=leftovers, dirs_exist_ok=True)
        else:
            for name in ("dbt_project.yml", "profiles.yml"):
                shutil.copy(EXAMPLE / name, self.directory)
            self.write(files)

    def write(self, files):
        for name, content in files.items():
            path = self.directory / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if isinstance(content, str) else yaml.safe_dump(content))

    def run(self, endpoint, *arguments, check=True, **options):
        """Like start(), but waits for the Result."""
        return self.start(endpoint, *arguments, **options).wait(check)

    def start(self, endpoint, *arguments, adapter="postgres", ca=None, env=None, **profile):
        """Starts `dbt ARGUMENTS`, by default `dbt build`. Other keywords override the profile's.

        dbt-redshift uses TLS only if given a `ca` to trust, or an sslmode.
        """
        env = environment(endpoint) | (env or {})
        if adapter == "redshift":
            profile = {"sslmode": "verify-full" if ca else "disable"} | profile
            env |= {"SSL_CERT_FILE": str(ca)} if ca else {}
        elif ca:
            profile = {"sslmode": "verify-full", "sslrootcert": str(ca)} | profile
        self._write_profile(adapter, profile)
        (self.directory / "target/run_results.json").unlink(missing_ok=True)
        self._run = Run(self.directory, list(map(str, arguments or ["build"])), env)
        return self._run

    def command(self, *arguments, adapter="postgres"):
        """A command line for something else to run, with environment()."""
        where = ["--project-dir", str(self.directory), "--profiles-dir", str(self.directory)]
        return [str(Path(sys.executable).with_name("dbt")), *arguments, *where, "--target", adapter]

    def close(self):
        if self._run:
            self._run.kill()

    def _write_profile(self, adapter, overrides):
        output = yaml.safe_load((EXAMPLE / "profiles.yml").read_text())["shop"]["outputs"][adapter]
        profile = {"target": adapter, "outputs": {adapter: output | overrides}}
        self.write({"profiles.yml": {"shop": profile}})


def environment(endpoint):
    """The variables that point the example's profile at `endpoint`, and keep dbt offline."""
    return OFFLINE | {
        "DDLGATE_HOST": endpoint.host,
        "DDLGATE_PORT": str(endpoint.port),
        "PGUSER": endpoint.user,
        "PGPASSWORD": endpoint.password,
        "PGDATABASE": endpoint.dbname,
        "PGGSSENCMODE": "disable",
        "DBT_USE_COLORS": "false",
    }


def _main(directory, arguments, env):
    from dbt.cli.main import cli

    gc.disable()
    os.chdir(directory)
    os.environ.update(env)
    with open("output", "w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    cli([*arguments, "--project-dir", ".", "--profiles-dir", "."], prog_name="dbt")
