"""What statistics on freshly built tables do for the models that read them."""

from pathlib import Path

from ..rebuilds import jobs

CASE = "whole project"
ELAPSED = "dbt's elapsed time, s"

PROJECT = Path(__file__).parents[1] / "retail"
SIZES = {"orders": 1_000_000, "customers": 100_000, "products": 5000, "stores": 200}
STATEMENT_TIMEOUT_SECONDS = 45


def analytics(lab, table):
    """Real dbt builds the project in tests/bench/retail on 4 threads, with autovacuum on.

    Indexed staging tables of up to 2,000,000 rows feed the marts. A statement is cancelled after
    45 s, so a run with a model that timed out would have taken longer than is shown. Models run
    side by side, so each one's time also depends on its neighbours.
    """
    files = {
        str(path.relative_to(PROJECT)): path.read_text() for path in PROJECT.glob("models/**/*.*")
    }
    with lab.warehouse() as db, lab.gate(db) as gate:
        sizes = {name: lab.scaled(size) for name, size in SIZES.items()}
        db.sql((PROJECT / "raw.sql").read_text().format(**sizes))
        db.admin("vacuum analyze")
        db.admin(
            f"alter database {db.dbname} set statement_timeout = '{STATEMENT_TIMEOUT_SECONDS}s'"
        )
        ways = {
            "direct": (db, files, {}),
            "ddlgate": (gate, files, {}),
            "analyze hook": (db, files, {"+post-hook": "analyze {{ this }}"}),
        }
        with jobs(lab, ways) as by_name:
            table.measure(CASE, by_name, _run, slow=True)

    seconds = table.medians(CASE, ELAPSED)
    table.target("speed against direct", seconds["direct"] / seconds["ddlgate"], "at least", 2, "x")
    if {"direct", "ddlgate"} <= set(table.routes):
        table.notes.append(_without_runaways(table))
        table.notes.append(
            f"Slower through ddlgate than directly: {', '.join(_slower(table)) or 'none'}."
        )


def _run(job):
    result = job.run(check=False)
    timed_out = [name for name, message in result.errors.items() if "statement timeout" in message]
    assert result.nodes and len(timed_out) == len(result.errors), result.output
    built = {name: node for name, node in sorted(result.nodes.items()) if node.status != "skipped"}
    return {
        ELAPSED: result.seconds,
        "models timed out": len(timed_out),
        "models skipped": len(result.nodes) - len(built),
    } | {f"{name}, s": node.seconds for name, node in built.items()}


def _model_seconds(table):
    names = sorted(path.stem for path in PROJECT.glob("models/**/*.sql"))
    return {name: table.medians(CASE, f"{name}, s") for name in names}


def _slower(table):
    for name, seconds in _model_seconds(table).items():
        if seconds["ddlgate"] > seconds["direct"]:
            yield f"{name} ({seconds['ddlgate'] / seconds['direct']:.2f}x)"


def _without_runaways(table):
    """The whole run's figure may rest on one model, and then on the timeout."""
    models = _model_seconds(table).values()
    ended = [
        each
        for each in models
        if all(each[way] < STATEMENT_TIMEOUT_SECONDS for way in table.routes)
    ]
    sums = ", ".join(f"{way} {sum(each[way] for each in ended):.1f} s" for way in table.routes)
    return f"The times of the {len(ended)} models that no timeout cut short add up to: {sums}."
