"""A home directory and a dbt project, for `ddlgate exec` to find a profile in."""

import json
import os
import re
import subprocess
import sys

import yaml

from . import dbt
from .proxy import environment, run_ddlgate

# Quicker than dbt, for tests that only look at what dbt would be given.
SHOW = """#!/bin/sh
printf '%s\\n' "$@" >"$HOME/arguments"
env -0 >"$HOME/environment"
cat "$DBT_PROFILES_DIR/profiles.yml"
"""

# Hands the target's fields to libpq as dbt-postgres does, and says whether the server sees TLS.
CONNECT = f"""#!{sys.executable}
import os, psycopg2, yaml
with open(os.environ.get("DBT_PROFILES_DIR", ".") + "/profiles.yml") as file:
    fields = yaml.safe_load(file)["shop"]["outputs"]["dev"]
del fields["type"], fields["schema"]
cursor = psycopg2.connect(**fields).cursor()
cursor.execute("select ssl from pg_stat_ssl where pid = pg_backend_pid()")
print("tls" if cursor.fetchone()[0] else "plain")
"""


def target_for(endpoint, **fields):
    """A target that leads straight to `endpoint`."""
    names = ("host", "port", "user", "password", "dbname")
    direct = {name: getattr(endpoint, name) for name in names}
    return {"type": "postgres", "schema": dbt.SCHEMA} | direct | fields


def profiles(**outputs):
    return {"shop": {"target": "dev", "outputs": outputs}}


def logged(output, event):
    """The fields of an event's first line in the text log."""
    line = re.search(rf"^\S+ \w+ +{event} (.*)", output, re.MULTILINE)
    assert line, f"no {event} in:\n{output}"
    return dict(re.findall(r"(\w+)=(\S+)", line[1]))


class Workspace:
    """Commands run in `project`, whose profile is shop. Paths are relative to that."""

    def __init__(self, root):
        self.home, self.project, self.tmp = root / "home", root / "project", root / "tmp"
        self.tmp.mkdir()
        self.write({"dbt_project.yml": "name: shop\nprofile: shop\n", "../home/.keep": ""})
        self.show = self.script("../show/dbt", SHOW)
        self.connect = self.script("../connect/dbt", CONNECT)
        self.env = dbt.OFFLINE | {
            "HOME": self.home,
            "TMPDIR": self.tmp,
            "PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}",
            "PGGSSENCMODE": "disable",
            "DBT_USE_COLORS": "false",
        }

    def write(self, files, mode=0o600):
        for name, content in files.items():
            path = (self.project / name).resolve()
            path.parent.mkdir(parents=True, exist_ok=True)
            content = yaml.safe_dump(content) if isinstance(content, dict) else content
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            path.chmod(mode)
        return path

    def script(self, name, text):
        return self.write({name: text}, 0o755)

    def exec(self, *arguments, env=None, cwd="."):
        """`ddlgate exec ARGUMENTS`"""
        env = self.env | (env or {})
        return run_ddlgate("exec", *arguments, env=env, cwd=self.project / cwd, timeout=dbt.TIMEOUT)

    def direct(self, *command, env=None):
        """The command with no ddlgate."""
        return subprocess.run(
            command,
            env=environment(self.tmp, self.env | (env or {})),
            cwd=self.project,
            capture_output=True,
            text=True,
            timeout=dbt.TIMEOUT,
        )

    def given(self, *arguments, **options):
        """The profiles that `dbt ARGUMENTS` would read, and ddlgate's log."""
        result = self.exec("--", self.show, *arguments, **options)
        assert result.returncode == 0, result.stderr
        return yaml.safe_load(result.stdout), result.stderr

    def given_arguments(self):
        return (self.home / "arguments").read_text().splitlines()

    def given_environment(self):
        pairs = (self.home / "environment").read_text().split("\0")[:-1]
        return dict(pair.split("=", 1) for pair in pairs)

    def refusal(self, *arguments, command=None, **options):
        """The one line with which ddlgate stops, before the command has started."""
        result = self.exec("--", command or self.show, *arguments, **options)
        assert result.returncode == 2, result.stderr
        assert not (self.home / "arguments").exists()
        assert list(self.tmp.iterdir()) == []
        [line] = result.stderr.splitlines()
        return line

    def previous_run(self, **flags):
        self.write({"target/run_results.json": json.dumps({"args": flags})})
