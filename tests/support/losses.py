"""What the audit reports, and whether its script undoes that."""

import signal
import subprocess

from .database import SUPERUSER
from .postgres import program

EVENTS = ("index_missing", "cascade_dropped", "object_missing")


def end_run(proxy):
    """Stops the proxy once its clients' last checks have run, which makes it judge."""
    proxy.close_clients()
    proxy.process.send_signal(signal.SIGTERM)
    proxy.wait()


def reported(proxy):
    """The event, kind and name of each loss that has been logged, sorted."""
    events = proxy.events()
    assert [e for e in events if e["event"] in ("check_skipped", "rewrite_skipped")] == []
    return sorted((e["event"], e["kind"], e["name"]) for e in events if e["event"] in EVENTS)


def losses(proxy):
    end_run(proxy)
    return reported(proxy)


def catalog(db):
    """The schema as pg_dump sees it."""
    command = [program("pg_dump"), "--schema-only", db.conninfo(user=SUPERUSER)]
    lines = subprocess.check_output(command, text=True).splitlines()
    return [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict"))]


def run_script(db, path, user=SUPERUSER, check=True):
    """Runs psql -f, and returns its errors."""
    command = [program("psql"), "--no-psqlrc", "--quiet", "-f", path, db.conninfo(user=user)]
    errors = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "ERROR" not in errors or not check, f"{errors}\n{path.read_text()}"
    return errors


def script_of(proxy):
    [event] = proxy.events("restore_script")
    [path] = proxy.state_home.glob("ddlgate/restore/*")
    assert event["path"] == str(path)
    return path
