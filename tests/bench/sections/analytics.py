"""What statistics on freshly built tables do for the models that read them."""

from pathlib import Path

from ..rebuilds import jobs

PLAIN, SOFT_DELETES = "plain", "soft deletes"
ELAPSED = "dbt's elapsed time, s"

PROJECT = Path(__file__).parents[1] / "retail"
SIZES = {"orders": 1_000_000, "customers": 100_000, "products": 5000, "stores": 200}
STATEMENT_TIMEOUT_SECONDS = 120

LIVE_ROWS = """{% macro ref(name) -%}
(select * from {{ builtins.ref(name) }} where deleted_at is null)
{%- endmacro %}"""
MACROS = {PLAIN: {}, SOFT_DELETES: {"macros/ref.sql": LIVE_ROWS}}


def analytics(lab, table):
    """Real dbt builds the project in tests/bench/retail on 4 threads, with autovacuum on.

    Indexed staging tables of up to 2,000,000 rows feed the marts. With soft deletes, the marts read
    only rows whose deleted_at is null, which a server without statistics takes for 1 in 200.
    A statement is cancelled after 120 s, so a run with a model that timed out would have taken
    longer than is shown. Models run side by side, so each one's time depends on its neighbours.
    """
    models = {
        str(path.relative_to(PROJECT)): path.read_text() for path in PROJECT.glob("models/**/*.*")
    }
    with lab.warehouse() as db, lab.gate(db) as gate:
        sizes = {name: lab.scaled(size) for name, size in SIZES.items()}
        db.sql((PROJECT / "raw.sql").read_text().format(**sizes))
        db.admin("vacuum analyze")
        db.admin(
            f"alter database {db.dbname} set statement_timeout = '{STATEMENT_TIMEOUT_SECONDS}s'"
        )
        for case, macros in MACROS.items():
            files = models | macros
            ways = {
                "direct": (db, files, {}),
                "ddlgate": (gate, files, {}),
                "analyze hook": (db, files, {"+post-hook": "analyze {{ this }}"}),
            }
            with jobs(lab, ways) as by_name:
                table.measure(case, by_name, _run, slow=True)
            _compare(table, case)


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


def _compare(table, case):
    seconds = table.medians(case, ELAPSED)
    gain = seconds["direct"] / seconds["ddlgate"]
    table.target(f"{case}: speed against direct", gain, "at least", 2, "x")
    if slower := ", ".join(_slower(table, case)):
        table.notes.append(f'Slower through ddlgate than directly in "{case}": {slower}.')


def _slower(table, case):
    for name in sorted(path.stem for path in PROJECT.glob("models/**/*.sql")):
        seconds = table.medians(case, f"{name}, s")
        if seconds["ddlgate"] > seconds["direct"]:
            yield f"{name} ({seconds['ddlgate'] / seconds['direct']:.2f}x)"
