"""What scripts/run shows: the example dbt project, directly and through ddlgate."""

import tempfile
from pathlib import Path

from support.certs import Authority
from support.dbt import Project
from support.endpoint import forget_client_settings
from support.fake_redshift import FakeRedshift
from support.postgres import Cluster
from support.proxy import Proxy
from support.vacuums import most_at_once

TEXT_LOG = ("--log-format", "text")
SHOWN_EVENTS = ("rewrite", "vacuum_queued", "vacuum_started", "vacuum_finished")


def print_table(direct, proxied):
    print(f"\n  {'':30}{'direct':22}through ddlgate")
    for label in direct:
        print(f"  {label:30}{direct[label]!s:22}{proxied[label]}")


def print_log(log, events):
    """The last line for each of the events: the whole log would bury the table."""
    lines = log.splitlines()
    last = {line.split()[2]: number for number, line in enumerate(lines) if len(line.split()) > 2}
    print("\n  From ddlgate's log:")
    for number in sorted(last[event] for event in events if event in last):
        print(f"  {lines[number]}")


def build_twice(scratch, db, endpoint):
    db.slow_vacuums()
    project = Project(scratch)
    project.run(endpoint)
    wanted = db.indexes()
    project.run(endpoint, "build", "--full-refresh")
    kept = db.indexes()
    return {
        "indexes after the first build": len(wanted),
        "indexes after the second": f"{len(kept)} ({len(wanted) - len(kept)} lost)",
        "VACUUMs run": len(db.vacuums()),
        "most VACUUMs at once": most_at_once(db.vacuums()),
    }


def show_postgres(scratch, cluster):
    print(f"\ndbt-postgres on PostgreSQL {cluster.version}: a build, then a full refresh.")
    print("VACUUMs are throttled, as if the tables were large.", flush=True)
    db = cluster.create_database()
    direct = build_twice(scratch, db, db)
    db = cluster.create_database()
    with Proxy(db, *TEXT_LOG) as proxy:
        print_table(direct, build_twice(scratch, db, proxy))
        print_log(proxy.log(), SHOWN_EVENTS)


def build_on_redshift(scratch, fake_redshift, endpoint, ca):
    result = Project(scratch).run(endpoint, adapter="redshift", ca=ca.cert, check=False)
    assert result.nodes, f"dbt built nothing:\n{result.output}"
    reasons = {message.splitlines()[1].strip() for message in result.errors.values()}
    return {
        "dbt build": "passes" if result.returncode == 0 else "fails",
        "models failed": len(result.errors),
        "error": ", ".join(sorted(reasons)) or "none",
        "VACUUMs run": len(fake_redshift.vacuums()),
    }


def show_redshift(scratch, cluster):
    print("\ndbt-redshift over verified TLS, on a stand-in for Redshift that runs one VACUUM")
    print("at a time: one build.", flush=True)
    ca = Authority(scratch)
    pair = ca.issue()
    settings = {"login": "md5", "tls": pair, "vacuum_seconds": 1}
    tls = ["--tls-cert", pair.cert, "--tls-key", pair.key]
    tls += ["--upstream-sslmode", "verify-full", "--upstream-ca", ca.cert]

    with FakeRedshift(cluster.create_database(), **settings) as fake_redshift:
        direct = build_on_redshift(scratch, fake_redshift, fake_redshift, ca)
    with (
        FakeRedshift(cluster.create_database(), **settings) as fake_redshift,
        Proxy(fake_redshift, *TEXT_LOG, *tls) as proxy,
    ):
        print_table(direct, build_on_redshift(scratch, fake_redshift, proxy, ca))
        print_log(proxy.log(), SHOWN_EVENTS)


def main():
    forget_client_settings()
    with tempfile.TemporaryDirectory(prefix="ddlgate-demo-") as scratch, Cluster() as cluster:
        show_postgres(Path(scratch), cluster)
        show_redshift(Path(scratch), cluster)


if __name__ == "__main__":
    main()
