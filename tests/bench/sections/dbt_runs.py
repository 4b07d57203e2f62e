"""Whole dbt runs, against the two ways to keep VACUUMs apart without a proxy."""

import json
from contextlib import ExitStack, closing
from datetime import datetime
from typing import NamedTuple

from support.dbt import SCHEMA, Project
from support.fake_redshift import FakeRedshift
from support.wait import wait_until

from ..lab import start_ddlgate

CASE = "16 models"
ELAPSED = "dbt's elapsed time, s"
LAST_VACUUM = "to the last VACUUM's end, s"

MODELS = [f"model_{number}" for number in range(16)]
HOOK = {"models": {"+post-hook": {"sql": "vacuum {{ this }}", "transaction": False}}}
LOOP = {"on-run-end": [f"vacuum {SCHEMA}.{name}" for name in MODELS]}


class Way(NamedTuple):
    threads: int
    config: dict
    vacuum_mode: str | None = None  # None: no proxy.


WAYS = {
    "--threads 1": Way(1, HOOK),
    "on-run-end loop": Way(4, LOOP),
    "ddlgate wait": Way(4, HOOK, "wait"),
    "ddlgate background": Way(4, HOOK, "background"),
    "no VACUUM at all": Way(4, {}),
}
SPEED_UPS = [
    ("ddlgate wait", "--threads 1", 2.5),
    ("ddlgate wait", "on-run-end loop", 1.3),
    ("ddlgate background", "--threads 1", 4),
    ("ddlgate background", "on-run-end loop", 2),
]


def dbt(lab, table):
    """Real dbt-redshift on the Redshift stand-in: one-second models, half-second VACUUMs.

    There are 4 threads unless it says otherwise. dbt's time ends when the models are ready.
    """
    table.measure(CASE, WAYS, _run, lab)
    seconds = table.medians(CASE, ELAPSED)
    for ours, other, limit in SPEED_UPS:
        speed_up = seconds[other] / seconds[ours]
        table.target(f"{ours}: speed against {other}", speed_up, "at least", limit, "x")


def _run(way, lab):
    with ExitStack() as stack:
        db = lab.db.cluster.create_database()
        stack.callback(db.drop)
        endpoint = fake_redshift = stack.enter_context(FakeRedshift(db, vacuum_seconds=0.5))
        if way.vacuum_mode:
            endpoint = stack.enter_context(
                start_ddlgate(fake_redshift, "--vacuum-mode", way.vacuum_mode)
            )
        project = stack.enter_context(closing(Project(lab.scratch, _files(way))))
        result = project.run(endpoint, "run", adapter="redshift", threads=way.threads)
        if not way.config:
            return {ELAPSED: result.seconds}
        ended = wait_until(lambda: _last_vacuum_end(fake_redshift), "every model's VACUUM")
        started = _finish_time(project) - result.seconds
        return {ELAPSED: result.seconds, LAST_VACUUM: ended - started}


def _files(way):
    model = "{{ config(materialized='table') }} select 1 as id from pg_sleep(1)"
    project = {"name": "shop", "profile": "shop"} | way.config
    return {f"models/{name}.sql": model for name in MODELS} | {"dbt_project.yml": project}


def _last_vacuum_end(fake_redshift):
    ends = [vacuum.ended for vacuum in fake_redshift.vacuums() if vacuum.outcome == "ok"]
    return len(ends) == len(MODELS) and max(ends)


def _finish_time(project):
    results = json.loads((project.directory / "target/run_results.json").read_text())
    return datetime.fromisoformat(results["metadata"]["generated_at"]).timestamp()
