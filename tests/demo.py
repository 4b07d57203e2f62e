"""What scripts/run shows: the example dbt project, directly and through ddlgate.

The only argument is where to write the HTML report.
"""

import os
import sys
import tempfile
import textwrap
from contextlib import ExitStack, closing
from pathlib import Path

from support import dbt
from support.certs import Authority
from support.dashboard import Dashboard
from support.dbt import Project
from support.endpoint import forget_client_settings
from support.fake_redshift import FakeRedshift
from support.postgres import Cluster
from support.proxy import BINARY, Proxy, run_ddlgate
from support.vacuums import most_at_once
from support.wait import wait_until

PAGE_VIEWS = 1_000_000

# Beside the example's small tables, one that takes a while to index. Its ANALYZE would obey the
# throttle that is meant for the VACUUMs, so the pre-hook lifts that.
LARGE_MODEL = """
    {{ config(materialized='table', pre_hook="set vacuum_cost_delay = 0", post_hook=[
        "create index on {{ this }} (view_id)",
        "create index on {{ this }} (customer_id)",
        "create index on {{ this }} (product_id)",
    ]) }}
    select n as view_id, n %% 97 + 1 as customer_id, n %% 5 + 1 as product_id
    from generate_series(1, %d) as n
"""
HAND_MADE_VIEW = "create view public.revenue as select sum(sales_cents) from shop.daily_sales"
CHARTS = ("select * from shop.page_views limit 1", "select * from public.revenue")

# The hook stands for the rest of a real model's work, ahead of its commit.
INCREMENTAL_MODEL = """
    {{ config(materialized='incremental', unique_key='id', post_hook="select pg_sleep(0.5)") }}
    select generate_series(1, 100) as id
"""

BOLD, DIM, RED, GREEN = 1, 2, 31, 32
LABEL_WIDTH, COLUMN_WIDTH, PAGE_WIDTH = 32, 22, 78


def styled(text, style):
    plain = not sys.stdout.isatty() or os.environ.get("NO_COLOR")
    return text if plain else f"\033[{style}m{text}\033[0m"


def print_heading(title, story):
    print(f"\n{styled(title, BOLD)}\n{textwrap.fill(story, PAGE_WIDTH)}\n", flush=True)


def print_row(label, direct, proxied, styles):
    left, right = styled(direct.ljust(COLUMN_WIDTH), styles[0]), styled(proxied, styles[1])
    print(f"  {label:{LABEL_WIDTH}}{left}{right}", flush=True)


def print_comparison(direct, proxied):
    """Each figure is its text, and whether that is what a user would hope for."""
    print_row("", "direct", "through ddlgate", (DIM, DIM))
    for label in direct:
        texts, verdicts = zip(direct[label], proxied[label], strict=True)
        print_row(label, *texts, [GREEN if good else RED for good in verdicts])


def print_quote(title, text):
    print(f"\n  {styled(title, DIM)}")
    print(textwrap.indent(text.strip(), styled("  | ", DIM), lambda _: True), flush=True)


def count_of_faults(count):
    return f"{count:,}" if count else "none", not count


def observe_rebuild(db, rebuild):
    db.sql(HAND_MADE_VIEW)
    db.slow_vacuums()
    indexes, earlier_vacuums = len(db.indexes()), len(db.vacuums())
    with ExitStack() as stack:
        charts = [stack.enter_context(Dashboard(db, sql, pause=0.01)) for sql in CHARTS]
        rebuild()
    wait = max(chart.worst_wait for chart in charts)
    kept = len(db.indexes())
    has_view = db.value("select to_regclass('public.revenue') is not null")
    at_once = most_at_once(db.vacuums()[earlier_vacuums:])
    return {
        "The dashboard's worst wait": (f"{wait * 1e3:,.0f} ms", wait < 0.15),
        "The dashboard's errors": count_of_faults(sum(len(chart.errors) for chart in charts)),
        "The hand-made view": ("still there" if has_view else "gone", has_view),
        "Indexes kept": (f"{kept} of {indexes}", kept == indexes),
        "VACUUMs": ("in turn" if at_once == 1 else f"{at_once} at once", at_once == 1),
    }


def show_rebuild(new_project, cluster, report, page_views=PAGE_VIEWS):
    print_heading(
        f"1. A rebuild under a dashboard (dbt-postgres, PostgreSQL {cluster.version})",
        f"dbt rebuilds examples/shop and a table of {page_views:,} page views. Hooks make indexes "
        "and run VACUUM, which is throttled as if the tables were large. A dashboard keeps reading "
        "that table, and a view that someone made by hand.",
    )
    dbs, projects = [cluster.create_database() for _ in range(2)], [new_project(), new_project()]
    for project in projects:
        project.write({"models/page_views.sql": LARGE_MODEL % page_views})
    for run in [project.start(db) for project, db in zip(projects, dbs, strict=True)]:
        run.wait()
    summary = []

    def run_under_exec():
        options = ["--upstream", dbs[1].address, "--log-level", "error", "--report", report]
        command = projects[1].command("run", "--full-refresh")
        env = dbt.environment(dbs[1])
        result = run_ddlgate("exec", *options, "--", *command, env=env, timeout=dbt.TIMEOUT)
        assert result.returncode == 0, result.stdout + result.stderr
        summary.append(result.stderr.partition("\n\n")[0])

    print_comparison(
        observe_rebuild(dbs[0], lambda: projects[0].run(dbs[0], "run", "--full-refresh")),
        observe_rebuild(dbs[1], run_under_exec),
    )
    print_quote(
        f"The summary of `ddlgate exec --report {report.name} -- dbt run` begins:", *summary
    )


def count_waiting(db, endpoint):
    """A job that waits for a model's lock is not in the server's lock queue."""
    return len(db.blocked()) + (0 if endpoint is db else len(endpoint.events("model_waiting")))


def run_two_jobs(new_project, db, endpoint):
    db.sql("create schema shop; create table shop.signups (id int)")
    projects = [new_project({"models/signups.sql": INCREMENTAL_MODEL}) for _ in range(2)]
    # Both jobs get as far as their DELETE, or as far as ddlgate lets them, before either goes on.
    with db.locked("shop.signups", "share"):
        runs = [project.start(endpoint, "run") for project in projects]
        wait_until(
            lambda: count_waiting(db, endpoint) == len(runs), "both jobs to start", dbt.TIMEOUT
        )
    passed = sum(run.wait(check=False).returncode == 0 for run in runs)
    rows, keys = db.sql("select count(*), count(distinct id) from shop.signups")[0]
    return {
        "Jobs that report success": (f"{passed} of {len(runs)}", passed == len(runs)),
        "Duplicate rows": count_of_faults(rows - keys),
    }


def show_two_jobs(new_project, cluster):
    print_heading(
        "2. Two jobs at once",
        "A scheduled job and a manual one both load the same 100 rows into an incremental model "
        "that has a unique_key.",
    )
    db = cluster.create_database()
    direct = run_two_jobs(new_project, db, db)
    db = cluster.create_database()
    with Proxy(db) as proxy:
        print_comparison(direct, run_two_jobs(new_project, db, proxy))


def figures_on_redshift(run):
    result = run.wait(check=False)
    assert result.nodes, f"dbt built nothing:\n{result.output}"
    reasons = {message.splitlines()[1].strip() for message in result.errors.values()}
    errors = ", ".join(sorted(reasons))
    return {
        "Models that failed": count_of_faults(len(result.errors)),
        "Their error": (errors or "none", not errors),
    }


def show_redshift(new_project, cluster, scratch):
    print_heading(
        "3. VACUUM hooks on four threads (dbt-redshift, on a stand-in for Redshift)",
        "dbt builds examples/shop over verified TLS. The stand-in runs one VACUUM at a time, and "
        "refuses any other meanwhile.",
    )
    ca = Authority(scratch)
    pair = ca.issue()
    settings = {"login": "md5", "tls": pair, "vacuum_seconds": 0.7}
    tls = ["--tls-cert", pair.cert, "--tls-key", pair.key]
    tls += ["--upstream-sslmode", "verify-full", "--upstream-ca", ca.cert]
    with (
        FakeRedshift(cluster.create_database(), **settings) as direct,
        FakeRedshift(cluster.create_database(), **settings) as upstream,
        Proxy(upstream, *tls) as proxy,
    ):
        runs = [new_project().start(to, adapter="redshift", ca=ca.cert) for to in (direct, proxy)]
        print_comparison(*map(figures_on_redshift, runs))


def main(report):
    forget_client_settings()
    print("Real dbt, on a throwaway PostgreSQL: first directly, then through ddlgate.", flush=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ddlgate-demo-")))
        cluster = stack.enter_context(Cluster())

        def new_project(files=None):
            return stack.enter_context(closing(Project(scratch, files)))

        show_rebuild(new_project, cluster, report)
        show_two_jobs(new_project, cluster)
        show_redshift(new_project, cluster, scratch)
    print(f"\nThe timeline of the first rebuild: {styled(report.as_uri(), BOLD)}")
    print(f"To try it on your own project:     {BINARY} exec -- dbt build")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
